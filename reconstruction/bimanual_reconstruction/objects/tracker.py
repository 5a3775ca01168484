"""Follows one object through calibrated views, frame by frame, fitting one pose to all of them at once."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_reconstruction.masks.colours import Colours
from bimanual_reconstruction.objects.aim import Aim
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.objects.consensus import mask_centre
from bimanual_reconstruction.objects.flow import match_flow
from bimanual_reconstruction.objects.outline_fit import LEAST_LINES, Fit, fit_views, stiffness
from bimanual_reconstruction.objects.patches import Patches
from bimanual_reconstruction.objects.planes import NO_PLANES, fit
from bimanual_reconstruction.objects.sight import NO_HANDS, Crop, Sight, crops_around, sights_of
from bimanual_reconstruction.objects.turning import Evidence, turn_of_grip
from bimanual_reconstruction.views import Map, View, largest_blob

MARGIN_PX = 24
LEAST_QUALITY = 0.4
PART_RATE = 0.1
"""A small part has few lines, so it is judged over about ten frames."""
SURELY = 0.85
FIRST_AIM_RATE, AIM_RATE = 0.7, 0.05
MOMENTUM = 0.8
SEARCH_EVERY = 8
"""While the object is lost, the second frame and then one in this many are searched for it."""
SEARCH_TURN_RAD = 0.6

Located = tuple[Fit, float, list[Sight], list[Map]]
"""A fit, its quality, and each view's sight and likeness."""


@dataclass(frozen=True, eq=False)
class Sighting:
    world_from_object: Floats
    angles: Floats
    quality: float
    """The share of the object's uncovered outline that lies on an edge in the images, or its worst part's."""
    turn_seen: bool
    """Otherwise, as for a plain ball, some turn is only that of the hand that holds it, or none."""

    @property
    def seen(self) -> bool:
        """Otherwise the pose is only the last guess."""
        return self.quality >= LEAST_QUALITY


class Tracker:
    def __init__(self, body: Body, pose: Pose, views: list[View], capsules: Floats = NO_HANDS) -> None:
        """`views` show the object at `pose`. Those with a mask teach its colours best."""
        self.body, self.pose, self.patches = body, pose, Patches()
        self._velocity, self._lost = np.zeros(6 + len(body.hinged)), 0
        sights = sights_of(body, pose, crops_around(views, body.vertices(pose), MARGIN_PX, capsules))
        outlined = []
        for sight in sights:
            view = next(view for view in views if view.index == sight.crop.view.index)
            covered = np.zeros(view.image.shape[:2], bool) if view.mask is None else view.mask.copy()
            covered[sight.crop.window] |= sight.silhouette
            outlined.append(replace(view, mask=covered))
        self.colours = Colours(outlined)
        for sight in sights:
            view, mask = sight.crop.view, sight.crop.view.mask
            outline = sight.silhouette if mask is None else sight.silhouette | mask
            self.colours.learn(
                view, sight.crop.window, outline, sight.visible if mask is None else sight.visible & mask
            )
        self.aim = Aim()
        for _ in range(3):
            crops = crops_around(self.aim.corrected(views), body.vertices(pose), MARGIN_PX, capsules)
            self.sights, self.likenesses = sights_of(body, pose, crops), self._likenesses(crops)
            for sight, likeness in zip(self.sights, self.likenesses, strict=True):
                self.aim.learn(sight, likeness, FIRST_AIM_RATE)
            pose = fit_views(body, pose, crops, self.likenesses, (4,)).pose
        self.pose = pose
        self._before: dict[int, View] = {}
        self._turns: Evidence | None = None
        self._part_lines = np.zeros((2, len(body.parts)))

    def update(self, views: list[View], capsules: Floats = NO_HANDS, hands: Floats | None = None) -> Sighting:
        """`capsules` cover the hands (raster.hand_capsules). Without them, fingers are left to the robust fit.

        `hands` (2, H, 21, 3) are their keypoints at the last update and now.
        """
        views = self.aim.corrected(views)
        found, quality, sights, likenesses = self._locate(views, capsules, hands)
        pose, self._turns = found.pose, found.turns()
        if quality >= LEAST_QUALITY:
            for sight, likeness in zip(sights, likenesses, strict=True):
                self.aim.learn(sight, likeness, AIM_RATE)
                self.patches.learn(sight, likeness)
                self.colours.learn(sight.crop.view, sight.crop.window, sight.silhouette, sight.visible)
        steady = quality >= LEAST_QUALITY and not self._lost
        self._velocity = MOMENTUM * self.body.step_between(self.pose, pose) * steady
        self._lost = 0 if quality >= LEAST_QUALITY else self._lost + 1
        self.pose, self.sights, self.likenesses = pose, sights, likenesses
        self._before = {view.index: view for view in views}
        if self.body.hinged and quality >= LEAST_QUALITY:
            # A lid at the wrong angle takes little from the whole outline's quality.
            self._part_lines += PART_RATE * (np.array([found.on_edge, found.tried]) - self._part_lines)
            on_edge, tried = self._part_lines[:, self._part_lines[1] >= LEAST_LINES]
            quality = float((on_edge / tried).min(initial=quality))
        turn_seen = quality >= LEAST_QUALITY and self._turns.complete
        return Sighting(pose.world_from_object, pose.angles, quality, turn_seen)

    def _locate(self, views: list[View], capsules: Floats, hands: Floats | None) -> Located:
        guess = self._held(self._follow(views), hands)
        best = self._settle(guess, views, capsules, (8, 4))
        if best[1] < LEAST_QUALITY and self._lost % SEARCH_EVERY == 1:
            found = self._settle(self._search(views, capsules), views, capsules, (8, 4))
            best = found if found[1] > max(best[1] + 0.1, LEAST_QUALITY) else best
        return best

    def _follow(self, views: list[View]) -> Pose:
        expected = self.body.stepped(self.pose, self._velocity)
        placements, now = self.body.placements(expected), {view.index: view for view in views}
        planes = [
            match_flow(sight, self._before[index], now[index], placements)
            for sight in self.sights
            if (index := sight.crop.view.index) in now and index in self._before
        ]
        return fit(
            self.body,
            expected,
            np.vstack([NO_PLANES, *planes]),
            (30, 12, 6, 3, 2),
            expected,
            stiffness(self.body, expected),
        )

    def _held(self, guess: Pose, hands: Floats | None) -> Pose:
        """Turned with the hand that holds it, or not at all, about the axes that the last images said little of."""
        if self._turns is None:
            return guess
        step = self.body.step_between(self.pose, guess)
        turn = None if hands is None else turn_of_grip(self.body.vertices(self.pose), step[3:6], *hands)
        return self.body.stepped(self.pose, np.r_[self._turns.blended(step[:3], turn), step[3:]])

    def _settle(self, guess: Pose, views: list[View], capsules: Floats, reaches: tuple[int, ...]) -> Located:
        crops = crops_around(views, self.body.vertices(guess), MARGIN_PX, capsules)
        likenesses = self._likenesses(crops)
        # The capsules are larger than the fingers, and would hide all of a small object.
        crops = [
            replace(crop, hands=np.where(cv2.blur(likeness, (3, 3)) > SURELY, np.inf, crop.hands))
            for crop, likeness in zip(crops, likenesses, strict=True)
        ]
        found = fit_views(self.body, guess, crops, likenesses, reaches, self.patches)
        return found, found.quality, sights_of(self.body, found.pose, crops), likenesses

    def _search(self, views: list[View], capsules: Floats) -> Pose:
        """Re-registration: starts from the middle of what has the object's colours, at several orientations."""
        crops = crops_around(views, self.body.middle(self.pose)[None], np.inf, capsules)
        masks = [largest_blob(likeness > 0.8) for likeness in self._likenesses(crops)]
        middle = mask_centre([crop.view.camera for crop in crops], masks)
        shift = np.nan_to_num(middle - self.body.middle(self.pose))
        turns = SEARCH_TURN_RAD * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        starts = [self.body.stepped(self.pose, np.r_[turn, shift, 0 * self.pose.angles]) for turn in turns]
        crops = crops_around(views, np.vstack([self.body.vertices(start) for start in starts]), 2 * MARGIN_PX, capsules)
        likenesses = self._likenesses(crops)
        fits = [fit_views(self.body, start, crops, likenesses, (20, 12, 6)) for start in starts]
        # The orientation that it was lost in wins a near tie.
        return fits[int(np.argmax([each.quality + 0.05 * (k == 0) for k, each in enumerate(fits)]))].pose

    def _likenesses(self, crops: list[Crop]) -> list[Map]:
        return [self.colours.likeness(crop.view, crop.window) for crop in crops]
