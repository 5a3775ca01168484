"""A clip as people really save it gets the clean clip's verdict, with the objects on the clean clip's path."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import bimanual
from bimanual_core.clip_file import save_demonstration
from bimanual_core.examples import generate

TURN, SHIFT = Rotation.from_euler("z", 2.2), np.array([12.0, -7.0, 1.5])


def gaps(arrays, meta, folder):
    arrays["right_joints"][60:65] = arrays["object_pos"][100:104] = arrays["object_quat_wxyz"][100:104] = np.nan


def signs_and_flips(arrays, meta, folder):
    arrays["object_quat_wxyz"][::3] *= -1
    quat = arrays["object_quat_wxyz"][110:112, 0]
    flipped = Rotation.from_quat(quat, scalar_first=True) * Rotation.from_euler("x", 2.5)
    quat[:] = flipped.as_quat(scalar_first=True)


def half_the_rate(arrays, meta, folder):
    arrays.update({name: values[::2] for name, values in arrays.items()})
    meta["fps"] /= 2


def moved_world(arrays, meta, folder):
    for name in ("left_joints", "right_joints", "object_pos"):
        arrays[name] = arrays[name] @ TURN.as_matrix().T + SHIFT
    turned = TURN * Rotation.from_quat(arrays["object_quat_wxyz"], scalar_first=True)
    arrays["object_quat_wxyz"] = turned.as_quat(scalar_first=True)
    meta["table_height"] += SHIFT[2]


def other_meshes(arrays, meta, folder):
    for entry, suffix in zip(meta["objects"], ("glb", "stl"), strict=True):
        mesh = trimesh.load(folder / entry["mesh"])
        entry["mesh"] = f"pièce {entry['name']}.{suffix}"
        mesh.export(folder / entry["mesh"])


@pytest.mark.parametrize("change", [gaps, signs_and_flips, half_the_rate, moved_world, other_meshes])
def test_it_is_verified_and_follows_the_clean_clip(tmp_path, change):
    clean, folder = generate("tool"), tmp_path / "première prise"
    save_demonstration(clean, folder)
    arrays, meta = dict(np.load(folder / "clip.npz")), json.loads((folder / "meta.json").read_text())
    change(arrays, meta, folder)
    np.savez(folder / "clip.npz", **arrays)
    (folder / "meta.json").write_text(json.dumps(meta))
    result = bimanual.transfer(folder, tmp_path / "résultats", video=False, quiet=True)
    assert result.verified
    wanted = clean.object_pos[:-3:3] @ TURN.as_matrix().T + SHIFT if change is moved_world else clean.object_pos[:-3:3]
    assert np.linalg.norm(result.execution.rollout.object_pos[::10][: len(wanted)] - wanted, axis=-1).mean() < 0.01
