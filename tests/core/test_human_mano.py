"""MANO is licence-gated, so these use a generated model in its layout."""

import os
import pickle

import numpy as np
import pytest
from scipy.sparse import csc_matrix
from scipy.spatial.transform import Rotation

from bimanual_core.errors import InputError
from bimanual_core.human.fitting import RELAXED
from bimanual_core.human.mano import load_mano
from bimanual_core.human.model import open_hand
from bimanual_core.human.shape import scaled

PARENTS = [-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 0, 10, 11, 0, 13, 14]
TO_KEYPOINTS = [0, 13, 14, 15, 16, 1, 2, 3, 17, 4, 5, 6, 18, 10, 11, 12, 19, 7, 8, 9, 20]
TIPS = [744, 320, 443, 554, 671]


class Chumpy:
    def __init__(self, **state):
        vars(self).update(state)


def write_model(folder, protocol=2, **extra):
    rng, hand = np.random.default_rng(0), open_hand("right")
    vertices = hand.rest_vertices[rng.choice(len(hand.rest_vertices), 778, replace=False)]
    vertices[[*range(16), *TIPS]] = hand.rest_keypoints[np.argsort(TO_KEYPOINTS)]
    vertices = Rotation.from_rotvec([1, 2, 0.5]).apply(vertices) + np.array([0.09, 0.01, 0])
    directions = rng.normal(0, 0.001, (778, 3, 20))
    directions[..., 0] = 0.05 * vertices
    chosen = np.arange(directions.size).reshape(directions.shape)[..., :10]
    model = {
        "v_template": vertices,
        "f": rng.integers(0, 778, (1538, 3)).astype(np.uint32),
        "weights": np.asfortranarray(rng.dirichlet(np.ones(16), 778)),
        "J_regressor": csc_matrix(np.eye(16, 778)),
        "shapedirs": Chumpy(a=Chumpy(x=directions, dirty=set()), idxs=chosen.ravel(), preferred_shape=chosen.shape),
    }
    (folder / "MANO_RIGHT.pkl").write_bytes(pickle.dumps(model | extra, protocol))
    return model


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_its_axis_angles_pose_manos_own_tree_as_our_pose_does(tmp_path, protocol):
    model = write_model(tmp_path, protocol)
    mano, pose = load_mano(tmp_path, "right"), np.r_[0, 0, 0, 0.3, -1, 2, RELAXED]
    rest = model["v_template"]
    turns, joints = list(Rotation.from_rotvec(mano.axis_angles(pose))), np.zeros((16, 3))
    for joint, parent in list(enumerate(PARENTS))[1:]:
        joints[joint] = joints[parent] + turns[parent].apply(rest[joint] - rest[parent])
        turns[joint] = turns[parent] * turns[joint]
    skin = sum(model["weights"][:, [j]] * (turns[j].apply(rest - rest[j]) + joints[j]) for j in range(16))
    np.testing.assert_allclose(mano.hand.vertices(pose), skin, atol=1e-9)
    np.testing.assert_allclose(mano.hand.keypoints(pose), open_hand("right").keypoints(pose), atol=1e-6)


def test_a_scale_becomes_the_shape_coefficient_that_means_size(tmp_path):
    write_model(tmp_path)
    mano = load_mano(tmp_path, "right")
    np.testing.assert_allclose(mano.betas(scaled(mano.hand, 1.1)), [2] + [0] * 9, atol=0.05)


def test_nothing_that_the_file_names_is_called(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write_model(tmp_path, note=MakesFolder())
    assert load_mano(tmp_path, "right").hand.rest_vertices.shape == (778, 3)
    assert not (tmp_path / "made").exists()


def test_missing_cut_and_other_files_are_named(tmp_path):
    write_model(tmp_path, v_template=np.zeros((6890, 3)))
    with pytest.raises(InputError, match="778 vertices"):
        load_mano(tmp_path, "right")
    with pytest.raises(InputError, match=r"MANO_LEFT\.pkl: the file is missing"):
        load_mano(tmp_path, "left")
    (tmp_path / "MANO_LEFT.pkl").write_bytes((tmp_path / "MANO_RIGHT.pkl").read_bytes()[:5000])
    with pytest.raises(InputError, match="truncated"):
        load_mano(tmp_path, "left")
