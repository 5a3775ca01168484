import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from clip_factory import HEIGHT, START, carry, moved, quats, ramp, write_clip

from bimanual_core import reading
from bimanual_core.cleanup import clean
from bimanual_core.clip_file import load_demonstration, save_demonstration
from bimanual_core.errors import InputError

SHARED_CLIPS = Path(__file__).parents[3] / "shared" / "clips"


@pytest.fixture
def clip(tmp_path):
    return write_clip(carry(lid=1.0), tmp_path / "clip")


def refusal(folder):
    with pytest.raises(InputError) as caught:
        load_demonstration(folder)
    return Path(caught.value.source).name, caught.value.cause


def test_defaults_follow_the_mesh_and_the_motion(tmp_path):
    demo = carry(lid=1.0)
    lid = replace(demo.objects[1], vertices=demo.objects[1].vertices * [5, 5, 5])
    folder = write_clip(replace(demo, objects=(demo.objects[0], lid)), tmp_path, lambda m, a: m.pop("table_height"))
    loaded = load_demonstration(folder)
    base, lid = loaded.objects
    assert base.mass_kg == pytest.approx(400 * 0.06 * 0.08 * 0.1)
    assert base.center_of_mass == pytest.approx([0, 0, 0.05], abs=1e-7)
    assert lid.hinge.range == pytest.approx((0, 1.3))
    assert lid.hinge.friction_nm == pytest.approx(1.2 * 0.08 * 9.81 * np.hypot(0.05, 0.01))
    assert loaded.table_height == pytest.approx(HEIGHT)


def test_a_default_range_is_spare_on_the_side_that_opens(tmp_path):
    assert load_demonstration(write_clip(carry(lid=-1.0), tmp_path)).objects[1].hinge.range == pytest.approx((-1.3, 0))


@pytest.mark.parametrize("frames", [slice(60, None), slice(45, 75)], ids=["is put down", "never rests"])
def test_an_object_may_start_in_the_hand(tmp_path, frames):
    demo = carry()
    hands = {"right": demo.hands["right"][frames]}
    demo = replace(demo, hands=hands, object_pos=demo.object_pos[frames], object_quat=demo.object_quat[frames])
    assert load_demonstration(write_clip(demo, tmp_path)).table_height == HEIGHT
    found = load_demonstration(write_clip(demo, tmp_path, lambda m, a: m.pop("table_height"))).table_height
    assert found == pytest.approx(min(demo.object_pos[[0, -1], 0, 2]))


@pytest.mark.parametrize("seed", range(5))
def test_a_saved_clip_reads_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    demo = carry(rng.choice([10.0, 29.97, 120.0]), rng.uniform(-2, 4), rng.uniform(0.03, 0.2, 3))
    demo = moved(demo, [0, 0, rng.uniform(-3, 3)], rng.normal(size=3))
    demo = replace(demo, objects=(demo.objects[0], replace(demo.objects[1], name="../thé: 1/2")))
    save_demonstration(demo, tmp_path / "à b")
    loaded = load_demonstration(tmp_path / "à b")
    assert (loaded.name, loaded.fps, loaded.table_height) == ("à b", demo.fps, demo.table_height)
    np.testing.assert_array_equal(loaded.hands["right"], demo.hands["right"])
    np.testing.assert_array_equal(loaded.object_pos, demo.object_pos)
    np.testing.assert_allclose(loaded.object_quat, demo.object_quat, atol=1e-15)
    for got, wanted in zip(loaded.objects, demo.objects, strict=True):
        assert (got.name, got.mass_kg) == (wanted.name, wanted.mass_kg)
        np.testing.assert_allclose(got.vertices, np.unique(wanted.vertices, axis=0), atol=1e-7)
    assert loaded.objects[1].hinge.range == demo.objects[1].hinge.range


@pytest.mark.parametrize("kind", ["stl", "PLY", "glb", "obj"])
def test_every_mesh_format_gives_the_same_part(clip, kind):
    wanted, mesh = load_demonstration(clip).objects[0], trimesh.load_mesh(clip / "base.obj")
    mesh.invert()
    mesh.export(clip / f"ma boîte.{kind}", file_type=kind.lower())
    write_clip(carry(lid=1.0), clip, lambda m, a: m["objects"][0].update(mesh=f"ma boîte.{kind}"))
    got = load_demonstration(clip).objects[0]
    np.testing.assert_array_equal(got.vertices, wanted.vertices)
    np.testing.assert_array_equal(got.faces, wanted.faces)
    assert got.mass_kg == wanted.mass_kg


def test_a_glb_scene_keeps_its_nodes_transforms(clip):
    scene = trimesh.Scene()
    scene.add_geometry(
        trimesh.creation.box([0.06, 0.08, 0.1]), transform=trimesh.transformations.translation_matrix([0, 0, 0.05])
    )
    scene.export(clip / "base.glb")
    write_clip(carry(), clip, lambda m, a: m["objects"][0].update(mesh="base.glb"))
    assert load_demonstration(clip).objects[0].center_of_mass == pytest.approx([0, 0, 0.05], abs=1e-7)


def test_byte_order_marks_and_windows_line_ends_change_nothing(clip):
    wanted = load_demonstration(clip).objects[0]
    for name in ("meta.json", "base.obj"):
        lines = [line for line in (clip / name).read_text().splitlines() if not line.startswith("#")]
        (clip / name).write_bytes("\r\n".join(lines).strip().encode("utf-8-sig"))
    np.testing.assert_array_equal(load_demonstration(clip).objects[0].vertices, wanted.vertices)


def test_gaps_placeholders_and_unscaled_quaternions_are_read(tmp_path):
    def spoil(meta, arrays):
        meta.pop("table_height")
        arrays["right_joints"][:3] = 0
        arrays["right_joints"][40:48, 8] = np.nan
        arrays["object_pos"][:2] = arrays["object_quat_wxyz"][:2] = 0
        arrays["object_quat_wxyz"][50:55, 1] = np.nan
        arrays["object_quat_wxyz"][70:] *= -2

    loaded, wanted = load_demonstration(write_clip(carry(lid=1.0), tmp_path, spoil)), clean(carry(lid=1.0))
    assert loaded.table_height == pytest.approx(HEIGHT)
    np.testing.assert_allclose(clean(loaded).object_quat, wanted.object_quat, atol=1e-3)
    np.testing.assert_allclose(clean(loaded).hands["right"], wanted.hands["right"], atol=3e-3)


def lid_hinge(meta):
    return meta["objects"][1]["hinge"]


BAD_META = {
    "version 2": lambda m: m.update(version=2),
    "version, '1'": lambda m: m.update(version="1"),
    "`fps`": lambda m: m.pop("fps"),
    "got `str` - at `$.fps`": lambda m: m.update(fps="30"),
    ">= 1.0 - at `$.fps`": lambda m: m.update(fps=float("nan")),
    "$.objects": lambda m: m.update(objects=[]),
    "two objects are named": lambda m: m["objects"][1].update(name="base"),
    "cannot name a body": lambda m: m["objects"][1].update(name="world"),
    "$.objects[0].mass_kg": lambda m: m["objects"][0].update(mass_kg=-1),
    "denser": lambda m: m["objects"][0].update(mass_kg=192),
    "'mass' is not a known key": lambda m: m["objects"][0].update(mass=0.1),
    "'centre_of_mass' is not": lambda m: m["objects"][0].update(centre_of_mass=[0, 0, 0]),
    "outside the box": lambda m: m["objects"][0].update(center_of_mass=[0, 0, 50]),
    "unknown parent": lambda m: lid_hinge(m).update(parent="bottom"),
    "loop": lambda m: lid_hinge(m).update(parent="lid"),
    "zero axis": lambda m: lid_hinge(m).update(axis=[0, 0, 0]),
    "off its axis": lambda m: lid_hinge(m).update(axis=[1, 0, 0]),
    "empty range": lambda m: lid_hinge(m).update(range=[1, 0]),
    "degrees": lambda m: lid_hinge(m).update(range=[0, 90]),
    "beyond its range": lambda m: lid_hinge(m).update(range=[0, 1.2], axis=[0, 1, 0]),
    "table_height is 700": lambda m: m.update(table_height=700),
    "table_height is 0.5": lambda m: m.update(table_height=0.5),
}


@pytest.mark.parametrize("cause", BAD_META)
def test_bad_metadata_is_refused(tmp_path, cause):
    file, message = refusal(write_clip(carry(lid=1.0), tmp_path, lambda m, a: BAD_META[cause](m)))
    assert file == "meta.json"
    assert cause in message


BAD_ARRAYS = {
    "neither left_joints": lambda a: a.pop("right_joints"),
    "no object_pos": lambda a: a.pop("object_pos"),
    "right_joints has 100 frames": lambda a: a.update(right_joints=a["right_joints"][:100]),
    "shape (121, 20, 3)": lambda a: a.update(right_joints=a["right_joints"][:, 1:]),
    "shape (121, 3)": lambda a: a.update(object_pos=a["object_pos"][:, 0]),
    "1 frames": lambda a: a.update({name: array[:1] for name, array in a.items()}),
    "not real numbers": lambda a: a.update(object_pos=a["object_pos"].astype(str)),
    "allow_pickle": lambda a: a.update(object_pos=a["object_pos"].astype(object)),
    "infinite or huge in frame 7": lambda a: a["object_pos"][7].fill(np.inf),
    "zero quaternion for 'base' in frame 9": lambda a: a["object_quat_wxyz"][9].fill(0),
    "frames 20 to 79": lambda a: a["right_joints"][20:80].fill(np.nan),
    "every frame": lambda a: a.update(left_joints=0 * a["right_joints"]),
    "right_joints is in millimetres": lambda a: a.update({n: 1000 * a[n] for n in ("right_joints", "object_pos")}),
    "object_pos is probably in millimetres": lambda a: a.update(object_pos=1000 * a["object_pos"]),
    "no hand comes within": lambda a: a.update(right_joints=a["right_joints"] + 2),
}


@pytest.mark.parametrize("cause", BAD_ARRAYS)
def test_bad_motion_is_refused(tmp_path, cause):
    file, message = refusal(write_clip(carry(), tmp_path, lambda m, a: BAD_ARRAYS[cause](a)))
    assert file == "clip.npz"
    assert cause in message


@pytest.mark.parametrize(("scale", "cause"), [(1000, "millimetres"), (0.001, "only"), ([1, 1, 0], "flat")])
def test_a_mesh_of_impossible_size_is_refused(tmp_path, scale, cause):
    part = carry().objects[0]
    file, message = refusal(
        write_clip(replace(carry(), objects=(replace(part, vertices=part.vertices * scale),)), tmp_path)
    )
    assert file == "base.obj"
    assert cause in message


@pytest.mark.parametrize("stated", [True, False])
def test_a_y_up_world_is_refused(tmp_path, stated):
    demo = moved(moved(carry(), [0, 0, 0.5]), [-np.pi / 2, 0, 0])
    file, message = refusal(write_clip(demo, tmp_path, lambda m, a: stated or m.pop("table_height")))
    assert file == "clip.npz"
    assert "y-up" in message


def test_lifting_straight_up_and_holding_is_not_taken_for_y_up(tmp_path):
    demo = carry()
    pos = START + np.outer(0.2 * ramp(np.arange(121) / 30, 1, 2), [0, 0, 1])
    hand = demo.hands["right"][np.minimum(np.arange(121), 30)] + (pos - START)[:, None]
    demo = replace(demo, hands={"right": hand}, object_pos=pos[:, None], object_quat=quats(0 * pos)[:, None])
    loaded = load_demonstration(write_clip(demo, tmp_path, lambda m, a: m.pop("table_height")))
    assert loaded.table_height == pytest.approx(HEIGHT)


@pytest.mark.parametrize("name", ["meta.json", "clip.npz", "lid.obj"])
def test_a_missing_file_is_named(clip, name):
    (clip / name).unlink()
    assert refusal(clip) == (name, "the file is missing")


def test_only_a_folder_is_a_clip(clip):
    assert refusal(clip / "clip.npz") == ("clip.npz", "it is a file, not a folder")
    assert refusal(clip / "typo") == ("typo", "there is no such folder")


@pytest.mark.parametrize("name", ["meta.json", "clip.npz", "base.obj", "base.stl", "base.ply", "base.glb"])
def test_a_truncated_file_is_named(clip, name):
    if name.startswith("base"):
        write_clip(carry(), clip, lambda m, a: m["objects"][0].update(mesh=name))
        trimesh.creation.icosphere(2, 0.04).apply_translation([0, 0, 0.04]).export(clip / name)
    content = (clip / name).read_bytes()
    for length in np.linspace(0, len(content) - 30, 12).astype(int):
        (clip / name).write_bytes(content[:length].rstrip())
        assert refusal(clip)[0] == name


def test_an_obj_cut_between_lines_is_refused_but_a_hole_is_not(clip):
    lines = trimesh.creation.icosphere(2, 0.04).apply_translation([0, 0, 0.04]).export(file_type="obj").split("\n")
    (clip / "base.obj").write_text("\n".join([*lines[:-160], ""]))
    assert "truncated" in refusal(clip)[1]
    (clip / "base.obj").write_text("\n".join([*lines[:-4], "# End of File"]))
    assert load_demonstration(clip).objects[0].mass_kg == pytest.approx(400 * 4 / 3 * np.pi * 0.04**3, rel=0.06)


def test_size_limits_apply_before_anything_is_unpacked(clip, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ARRAYS_MB", 1)
    with zipfile.ZipFile(clip / "clip.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("object_pos.npy", bytes(2_000_000))
    assert refusal(clip) == ("clip.npz", "it holds 2.0 MB, over the limit of 1 MB")


def test_an_overlong_clip_is_refused(tmp_path):
    assert "over the limit" in refusal(write_clip(carry(fps=200.0), tmp_path, lambda m, a: m.update(fps=1)))[1]


@pytest.mark.skipif(not SHARED_CLIPS.is_dir(), reason="the real clips in ../shared are absent")
@pytest.mark.parametrize("name", ["manipnet_cylinder", "manipnet_mug", "manipnet_wineglass", "taco_box_010"])
def test_real_clips_are_read_as_stated_and_keep_their_first_pose(name):
    demo, meta = load_demonstration(SHARED_CLIPS / name), json.loads((SHARED_CLIPS / name / "meta.json").read_text())
    entry, part = meta["objects"][0], demo.objects[0]
    assert (part.name, part.mass_kg, demo.table_height) == (entry["name"], entry["mass_kg"], meta["table_height"])
    bounds = trimesh.load(SHARED_CLIPS / name / entry["mesh"], force="mesh").bounds
    np.testing.assert_allclose([part.vertices.min(0), part.vertices.max(0)], bounds, atol=1e-7)
    np.testing.assert_allclose(clean(demo).object_pos[0], demo.object_pos[0], atol=1e-9)
