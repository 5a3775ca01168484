"""The default source of a mesh: carved from the first frame's masks, then from the other poses that tracking finds."""

import numpy as np
from scipy import ndimage

from bimanual_core.arrays import Floats, Ints
from bimanual_reconstruction.objects.consensus import mask_centre
from bimanual_reconstruction.objects.sight import crops_around
from bimanual_reconstruction.objects.tracker import MARGIN_PX, Tracker
from bimanual_reconstruction.raster import draw_capsules, draw_mesh
from bimanual_reconstruction.roles import DepthSource
from bimanual_reconstruction.shape.carving import CELLS, Block
from bimanual_reconstruction.views import View, grown, pixel_size, pixels_of

MOST_POSES = 16
NEW_RAD, NEW_M = 0.3, 0.12
LEAST_QUALITY = 0.5
HAND_PX = 4


class Sculptor:
    """The mesh's frame has the world's axes, and its origin amid the object as it first stands."""

    def __init__(self, row: int, views: list[View], capsules: Floats, depth: DepthSource | None, floor: float) -> None:
        """`views` have masks, and `floor` is the table's height, or minus infinity. Without `depth`, only the hull."""
        masked = [(view.camera, view.mask) for view in views if view.mask is not None]
        middle = mask_centre(*zip(*masked, strict=True))
        reach = 1.6 * max(
            np.linalg.norm(pixels_of(mask) - camera.project(middle), axis=1).max() * pixel_size(camera, middle)
            for camera, mask in masked
        )
        self.world_from_object, self._depth = np.eye(4), depth
        self.world_from_object[:3, 3] = middle
        vacant = [(camera, ~mask & np.isinf(draw_capsules(camera, capsules))) for camera, mask in masked]
        low, high = np.full(3, -reach), np.full(3, reach)
        for cells in (CELLS // 4, CELLS):
            self._block = Block(low, high, floor - middle[2], cells)
            for camera, pixels in vacant:
                self._block.cut(camera, self.world_from_object, pixels, trusted=True)
            # A hand hides the object in some views, but its own volume is in hardly any mask.
            for camera, mask in masked:
                self._block.cut(camera, self.world_from_object, ~mask, trusted=False)
            if len(kept := self._block.points[self._block.distances() < self._block.spacing]):
                low, high = kept.min(0), kept.max(0)
        self._poses = [self.world_from_object]
        if depth and (hull := self._block.mesh()):
            crops = crops_around(views, hull[0] + middle, MARGIN_PX, capsules)
            drawn = [draw_mesh(crop.view.camera, hull[0] + middle, hull[1])[0] for crop in crops]
            guesses = [np.where(each < crop.hands, each, np.inf) for each, crop in zip(drawn, crops, strict=True)]
            self._block.fuse(depth(row, [crop.view for crop in crops], guesses), self.world_from_object)

    def offer(self, row: int, tracker: Tracker, quality: float) -> None:
        """Carves with what the tracker has just seen, if the object shows itself in a new way."""
        pose = tracker.pose.world_from_object
        if quality < LEAST_QUALITY or len(self._poses) >= MOST_POSES or any(_alike(pose, each) for each in self._poses):
            return
        self._poses.append(pose)
        for sight, likeness in zip(tracker.sights, tracker.likenesses, strict=True):
            crop = sight.crop
            vacant = tracker.colours.vacant(crop.view, crop.window, likeness) & ~grown(np.isfinite(crop.hands), HAND_PX)
            # Specks are only colours that the object shares with what is behind it.
            self._block.cut(crop.view.camera, pose, ndimage.binary_opening(vacant, iterations=2), trusted=False)
        assert self._depth
        guesses = [np.where(sight.visible, sight.depth, np.inf) for sight in tracker.sights]
        self._block.fuse(self._depth(row, [sight.crop.view for sight in tracker.sights], guesses), pose)

    def mesh(self) -> tuple[Floats, Ints] | None:
        return self._block.mesh()


def _alike(first: Floats, second: Floats) -> bool:
    turned = (np.sum(first[:3, :3] * second[:3, :3]) - 1) / 2 < np.cos(NEW_RAD)
    return bool(not turned and np.linalg.norm(first[:3, 3] - second[:3, 3]) < NEW_M)
