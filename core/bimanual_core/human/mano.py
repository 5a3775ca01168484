"""MANO, from the user's own MANO_LEFT.pkl and MANO_RIGHT.pkl, as a HumanHand."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Frozen
from bimanual_core.errors import InputError
from bimanual_core.human.inert_pickle import read_pickled_arrays
from bimanual_core.human.model import BONE_KEYPOINTS, HumanHand, palm_axes
from bimanual_core.human.shape import capped
from bimanual_core.reading import check_file, parsing

MAX_MB, VERTICES = 50, 778
TIP_VERTICES = [744, 320, 443, 554, 671]
JOINTS = [0, 13, 14, 15, 1, 2, 3, 4, 5, 6, 10, 11, 12, 7, 8, 9]
"""MANO's number for each of our bones. Its fingers run index, middle, little, ring, thumb."""
RIDGE = 1e-4
_PARENT_BONES = [0, 1, 2, 0, 4, 5, 0, 7, 8, 0, 10, 11, 0, 13, 14]


@dataclass(frozen=True, eq=False)
class Mano(Frozen):
    hand: HumanHand
    """The mean shape, without the pose-dependent correctives."""
    mano_from_hand: Floats
    """(3, 3)"""
    shape_directions: Floats
    """(778, 3, B) in the hand's frame."""

    def axis_angles(self, pose: Floats) -> Floats:
        """(16, 3) MANO's global orientation and 45 pose coordinates, with a flat-hand mean and no PCA."""
        turns, frame = self.hand.bones(pose)[1], self.mano_from_hand
        local = np.concatenate([turns[:1], frame @ turns[_PARENT_BONES].mT @ turns[1:]]) @ frame.T
        return np.asarray(Rotation.from_matrix(local).as_rotvec()[np.argsort(JOINTS)])

    def betas(self, shaped: HumanHand) -> Floats:
        """The shape vector nearest to a scaled or reshaped `hand`, by ridge regression on centred vertices."""
        change = shaped.rest_vertices - self.hand.rest_vertices
        basis = (self.shape_directions - self.shape_directions.mean(0)).reshape(3 * VERTICES, -1)
        normal = basis.T @ basis + RIDGE * np.eye(basis.shape[1])
        return np.asarray(np.linalg.solve(normal, basis.T @ (change - change.mean(0)).ravel()), float)


def load_mano(folder: Path | str, side: str) -> Mano:
    path = Path(folder) / f"MANO_{side.upper()}.pkl"
    check_file(path, MAX_MB)
    with parsing(path, "a MANO model"):
        arrays = read_pickled_arrays(path, ["v_template", "f", "weights", "J_regressor", "shapedirs"])
        vertices, faces = arrays["v_template"].astype(float), arrays["f"].astype(np.int64)
        if vertices.shape != (VERTICES, 3) or faces.max() >= VERTICES or arrays["weights"].shape != (VERTICES, 16):
            raise InputError(path, f"it is not a hand of {VERTICES} vertices and 16 joints", "Use MANO 1.2's own file")
        keypoints = np.empty((21, 3))
        keypoints[BONE_KEYPOINTS], keypoints[4::4] = (arrays["J_regressor"] @ vertices)[JOINTS], vertices[TIP_VERTICES]
        axes, wrist = palm_axes(keypoints, side), keypoints[0]
        weights = arrays["weights"][:, JOINTS].astype(float)
        hand = HumanHand(side, (keypoints - wrist) @ axes, (vertices - wrist) @ axes, capped(faces), weights)
        return Mano(hand, axes, np.einsum("vib,ij->vjb", arrays["shapedirs"], axes))
