"""The default detector: Google's palm and landmark networks, with the crops that they were trained on."""

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from scipy.special import expit

from bimanual_core.arrays import Floats
from bimanual_core.video import Image
from bimanual_reconstruction import weights
from bimanual_reconstruction.hands.role import Detection, Shot

PALM_SCORE, HAND_SCORE = 0.4, 0.3
_PALMS_A_TILE = 3
_STEADY = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
"""The keypoints that set a crop. Without the fingertips, it changes little as the hand closes."""
_ANCHORS = np.vstack(
    [np.repeat((np.mgrid[:n, :n][::-1].reshape(2, -1).T + 0.5) / n, each, axis=0) for n, each in ((24, 2), (12, 6))]
)
_UP = np.array([0.0, -1.0])


class _Network:
    def __init__(self, member: str) -> None:
        self._interpreter = Interpreter(model_content=weights.model_file(member), num_threads=1)
        self._interpreter.allocate_tensors()
        given = self._interpreter.get_input_details()[0]
        self._input, self.side = given["index"], int(given["shape"][1])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, image: Image, centre: Floats, up: Floats, size: float) -> tuple[list[Floats], Floats]:
        """The outputs for a turned square of the image, and the (2, 3) map from the square's pixels to the image's."""
        linear = np.array([[-up[1], -up[0]], [up[0], -up[1]]]) * size / self.side
        to_image = np.c_[linear, centre - linear.sum(1) * (self.side - 1) / 2]
        crop = cv2.warpAffine(image, to_image, (self.side,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        self._interpreter.set_tensor(self._input, np.multiply(crop[None], 1 / 255, dtype=np.float32))
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0].astype(float) for index in self._outputs], to_image


class LandmarkDetector:
    fingertip_reach = 1.35
    """The network marks about the middle of the nail, not the finger's end."""

    def __init__(self) -> None:
        self._palms, self._landmarks = _Network(weights.PALMS), _Network(weights.LANDMARKS)

    def search(self, shot: Shot, known: list[Floats]) -> list[Detection]:
        taken, found = [pixels[[0, 5, 9, 17]].mean(0) for pixels in known], []
        for _, centre, up, size in sorted(self._find_palms(shot.image), key=lambda palm: -palm[0]):
            if not any(np.linalg.norm(centre - other) < 0.5 * size for other in taken):
                taken.append(centre)
                if detection := self._read(shot.image, centre + 0.5 * size * up, up, 2.6 * size):
                    found.append(detection)
        return found

    def follow(self, shot: Shot, expected: Floats) -> Detection | None:
        up = _unit(expected[[5, 9, 9, 13]].mean(0) - expected[0])
        axes = np.array([[-up[1], up[0]], up])
        local = expected[_STEADY] @ axes.T
        extent = np.ptp(local, axis=0)
        centre = (local.min(0) + extent * [0.5, 0.6]) @ axes
        # A hand that points at the camera would otherwise lose its fingertips.
        size = max(2 * extent.max(), 2.3 * np.abs((expected - centre) @ axes.T).max())
        return self._read(shot.image, centre, up, size)

    def _read(self, image: Image, centre: Floats, up: Floats, size: float) -> Detection | None:
        (points, score, rightness, _), to_image = self._landmarks(image, centre, up, size)
        pixels = _mapped(points.reshape(21, 3)[:, :2], to_image)
        return Detection(pixels, score[0], rightness[0]) if score[0] > HAND_SCORE else None

    def _find_palms(self, image: Image) -> list[tuple[float, Floats, Floats, float]]:
        """Each palm's score, centre, heading and size. Square tiles keep a distant palm large enough to find."""
        shape, side, palms = np.array(image.shape[1::-1]), self._palms.side, []
        tile = shape.min()
        for middle in np.linspace([tile / 2] * 2, shape - tile / 2, int(np.ceil(shape.max() / tile))):
            (boxes, logits), to_image = self._palms(image, middle, _UP, tile)
            scores, points = expit(logits[:, 0]), boxes.reshape(-1, 9, 2) + side * _ANCHORS[:, None]
            for _ in range(_PALMS_A_TILE):
                if scores[best := scores.argmax()] < PALM_SCORE:
                    break
                size = boxes[best, 2:4].max()
                centre, wrist, knuckle = _mapped(points[best, [0, 2, 4]], to_image)
                palms.append((float(scores[best]), centre, _unit(knuckle - wrist), size * tile / side))
                scores[np.linalg.norm(points[:, 0] - points[best, 0], axis=1) <= abs(size) / 2] = 0
        return palms


def _mapped(points: Floats, to_image: Floats) -> Floats:
    """The networks count from a pixel's corner, and cameras from its centre."""
    return np.asarray((points - 0.5) @ to_image[:, :2].T + to_image[:, 2])


def _unit(vector: Floats) -> Floats:
    angle = np.arctan2(vector[1], vector[0])
    return np.array([np.cos(angle), np.sin(angle)])
