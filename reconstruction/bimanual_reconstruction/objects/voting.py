"""The tracker of the `donic` preset: each view refines the pose alone, and a consensus joins them."""

from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_reconstruction.objects.body import Pose
from bimanual_reconstruction.objects.consensus import LEAST_VIEWS, MOST_VIEWS, consensus, mask_centre
from bimanual_reconstruction.objects.outline_fit import fit_views
from bimanual_reconstruction.objects.sight import crops_around, sights_of
from bimanual_reconstruction.objects.tracker import MARGIN_PX, Located, Tracker
from bimanual_reconstruction.views import View, largest_blob


class VotingTracker(Tracker):
    """A fit to one view's outline and texture takes FoundationPose's place, unless its poses are given."""

    proposals: Floats | None = None
    """(V, 4, 4) world_from_object by each camera for the next update, with NaN where it has none."""
    _off_centre: Floats | float = 0.0

    def _locate(self, views: list[View], capsules: Floats, hands: Floats | None) -> Located:
        # FoundationPose reaches further from the last orientation than a fit to outlines does, so flow makes up for it.
        guess = self._held(self._follow(views), hands)
        voted = self._vote(guess, views, capsules) or self._vote(self._search(views, capsules), views, capsules)
        pose = voted or self.pose
        crops = crops_around(views, self.body.vertices(pose), MARGIN_PX, capsules)
        likenesses = self._likenesses(crops)
        # This fit only says which parts and turns the images bear out.
        found = replace(fit_views(self.body, pose, crops, likenesses, (4,), self.patches), pose=pose)
        return found, float(voted is not None), sights_of(self.body, pose, crops), likenesses

    def _vote(self, last: Pose, views: list[View], capsules: Floats) -> Pose | None:
        crops = crops_around(views, self.body.vertices(last), 2 * MARGIN_PX, capsules)
        likenesses = self._likenesses(crops)
        masks = [largest_blob(likeness > 0.5) for likeness in likenesses]
        areas = np.array([mask.sum() for mask in masks], float)
        centre = mask_centre([crop.view.camera for crop in crops], masks)
        # The masks' centre is not the mesh's, so only its motion is used.
        shift = np.nan_to_num(centre + self._off_centre - self.body.middle(last)) * np.any(self._off_centre)
        start = self.body.stepped(last, np.r_[0, 0, 0, shift, 0 * last.angles])
        poses, fits = np.full((len(crops), 4, 4), np.nan), [start] * len(crops)
        for k in np.argsort(-areas)[:MOST_VIEWS]:
            if self.proposals is not None:
                poses[k] = self.proposals[crops[k].view.index]
                continue
            alone = fit_views(self.body, start, [crops[k]], [likenesses[k]], (16, 8, 4, 4), self.patches)
            fits[k], poses[k] = alone.pose, alone.pose.world_from_object if alone.quality > 0.2 else np.nan
        # Positions are compared at the object's middle: a mesh's origin can be anywhere.
        object_from_middle = np.eye(4)
        object_from_middle[:3, 3] = self.body.center
        agreed = consensus(poses @ object_from_middle, areas, min(LEAST_VIEWS, max(len(views), 2)))
        if agreed is None:
            return None
        pose = Pose(agreed[0] @ np.linalg.inv(object_from_middle), fits[agreed[1]].angles)
        self._off_centre = np.nan_to_num(self.body.middle(pose) - centre)
        return pose
