"""The whole pipeline on drawn boxes. The hands are given, since these views show none."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from boxes import Studio, pose_at, pose_error, ring, whole
from PIL import Image
from scipy.spatial.transform import Rotation

from bimanual import InputError, cli, reconstructing
from bimanual.reconstructing import export_frames
from bimanual_core.cameras import Camera, Rig, save_rig
from bimanual_core.clip_file import load_demonstration
from bimanual_core.examples import generate
from bimanual_core.video import open_video
from bimanual_reconstruction import hand_source, stages
from bimanual_reconstruction.following import Follower
from bimanual_reconstruction.masks import sam

POSES = np.array([pose_at(share) for share in np.r_[0, 0, np.linspace(0, 0.5, 7)]])


class GivenHands:
    key, calls = "given", 0

    def __init__(self, *options):
        pass

    def __call__(self, recording, report):
        GivenHands.calls += 1
        hand = generate("lift", 0).hands["right"][0]
        frames = len(recording.times)
        return {"right": (np.tile(hand - hand.mean(0) + [0, -0.25, 0.05], (frames, 1, 1)), np.ones(frames, bool))}


@pytest.fixture(autouse=True)
def _stand_ins(monkeypatch, tmp_path):
    monkeypatch.setattr(reconstructing, "TrackedHands", GivenHands)
    monkeypatch.setattr("bimanual_reconstruction.stages.cache_folder", lambda: tmp_path / "cache")


@pytest.fixture(scope="module")
def studio():
    return Studio(ring(5))


@pytest.fixture(scope="module")
def views(studio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("take") / "my views"
    studio.record(folder, POSES)
    whole().export(folder.parent / "scan.obj")
    return folder


@pytest.fixture(scope="module")
def run(studio, views):
    def run(output, source=views, scan=True, objects=None, **options):
        objects = [studio.shoot(POSES[0])[0].box] if objects is None else objects
        options = {"segmenter": "grabcut", "video": False, "quiet": True} | options
        return reconstructing.reconstruct(source, output, objects, [views.parent / "scan.obj"] * scan, **options)

    return run


def poses_in(clip):
    demo, poses = load_demonstration(clip), np.tile(np.eye(4), (len(POSES), 1, 1))
    poses[:, :3, :3] = Rotation.from_quat(demo.object_quat[:, 0].copy(), scalar_first=True).as_matrix()
    poses[:, :3, 3] = demo.object_pos[:, 0]
    return poses


def worst(poses):
    return max(max(pose_error(*pair)) for pair in zip(poses, POSES, strict=True))


def test_a_scan_gives_a_clip_and_a_rerun_redoes_only_what_changed(run, views, tmp_path, monkeypatch):
    source, clip = shutil.copytree(views, tmp_path / "views"), tmp_path / "clip"
    with monkeypatch.context() as patch:
        patch.setattr(Follower, "track", lambda *_, **__: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            run(clip, source)
    assert not clip.exists()
    calls, result = GivenHands.calls, run(clip, source, video=True)
    assert GivenHands.calls == calls
    assert json.loads(json.dumps(result.record()))["usable"]
    assert worst(poses_in(clip)) < 1.5
    assert load_demonstration(clip).table_height == 0
    assert len(open_video(result.overlay).times) == len(POSES)
    (source / "cam3" / "0005.jpg").write_bytes(b"damaged")
    run(clip, source)
    assert GivenHands.calls == calls + 1
    assert worst(poses_in(clip)) < 1.5


def test_an_unusable_rerun_leaves_the_earlier_clip(run, tmp_path, monkeypatch):
    run(clip := tmp_path / "clip")
    earlier, save = (clip / "clip.npz").read_bytes(), reconstructing.save_demonstration
    monkeypatch.setattr(
        reconstructing,
        "save_demonstration",
        lambda demo, folder: save(replace(demo, object_pos=demo.object_pos * np.nan), folder),
    )
    result = run(clip)
    assert result.problem
    assert result.clip == tmp_path / "clip.failed"
    assert (clip / "clip.npz").read_bytes() == earlier


def test_without_a_scan_the_built_mesh_moves_as_the_object_does(run, tmp_path):
    run(tmp_path / "clip", scan=False)
    poses = poses_in(tmp_path / "clip")
    assert worst(poses @ np.linalg.inv(poses[0]) @ POSES[0]) < 3
    assert load_demonstration(tmp_path / "clip").objects[0].mass_kg == pytest.approx(400 * whole().volume, rel=0.15)


def test_a_rig_with_no_table_frame_is_set_upright(run, studio, tmp_path):
    true_from_rig = np.eye(4)
    true_from_rig[:3, :3], true_from_rig[:3, 3] = Rotation.from_rotvec([1.2, 0.3, 0]).as_matrix(), [0, 0.2, 0.1]
    turned = [
        Camera(c.name, c.size, c.matrix, camera_from_world=c.camera_from_world @ true_from_rig) for c in studio.cameras
    ]
    save_rig(Rig(tuple(turned)), tmp_path / "rig.json")
    run(tmp_path / "clip", rig=tmp_path / "rig.json")
    assert np.abs(poses_in(tmp_path / "clip")[:, 2] - POSES[:, 2]).max(0) == pytest.approx(0, abs=0.01)
    saved = json.loads((tmp_path / "clip" / "reconstruction.json").read_text())["world_from_rig"]
    assert saved[2] == pytest.approx(true_from_rig[2], abs=0.01)


def test_other_models_take_part_through_files(run, studio, views, tmp_path):
    models = export_frames(views, tmp_path / "models", quiet=True)
    for row, pose in enumerate(POSES):
        for v, shot in enumerate(studio.shoot(pose)):
            millimetres = np.round(1000 * np.nan_to_num(shot.depth, posinf=0)).astype(np.uint16)
            for kind, image in (("masks/0", shot.mask), ("depth", millimetres.repeat(2, 0).repeat(2, 1))):
                (models / kind / str(v)).mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(models / kind / str(v) / f"{row:06}.png", compress_level=1)
    for kind in ("meshes", "poses"):
        (models / kind).mkdir()
    whole().apply_scale(9).export(models / "meshes" / "0.glb")
    run(tmp_path / "generated", scan=False, models=models, segmenter="sam2")
    extents = np.ptp(load_demonstration(tmp_path / "generated").objects[0].vertices, axis=0)
    assert extents == pytest.approx(whole().extents, rel=0.03)
    proposed = np.array([camera.camera_from_world for camera in studio.cameras]) @ POSES[:, None]
    proposed[:, 0, 2, 3] += 0.3
    np.savez(models / "poses" / "0.npz", camera_from_object=proposed)
    run(tmp_path / "posed", models=models, preset="donic")
    assert worst(poses_in(tmp_path / "posed")) < 3


def test_a_lost_object_is_left_unknown_and_reported(run, studio, tmp_path):
    studio.record(tmp_path / "views", [POSES[0], POSES[0], None, None, None])
    times = [f"{camera.name},{row * 0.5}" for camera in studio.cameras for row in range(5)]
    (tmp_path / "views" / "timestamps.csv").write_text("\n".join(["cam_id,frame_time", *times]))
    result = run(tmp_path / "clip", tmp_path / "views")
    assert "was not seen for 1.50 s" in result.problem
    assert np.isnan(np.load(tmp_path / "clip" / "clip.npz")["object_pos"][2:]).all()


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([], "no object is named"),
        (["1,2,3"], "not a box"),
        (["nan,0,50,50"], "pixels wide"),
        (["90,90,20,20"], "pixels wide"),
        (["600,100,700,200"], "outside camera cam0's 320x240"),
        (["side:10,10,70,60"], "no camera 'side'"),
        (["cam1:10,10,70,60"], "holds no object in camera cam1"),
    ],
)
def test_a_wrong_prompt_is_refused_before_the_hands_are_sought(run, tmp_path, objects, cause):
    calls = GivenHands.calls
    with pytest.raises(InputError, match=cause):
        run(tmp_path / "clip", objects=objects)
    assert GivenHands.calls == calls


def test_a_missing_calibration_or_extra_is_named(run, views, tmp_path, monkeypatch):
    bare = shutil.copytree(views, tmp_path / "views", ignore=shutil.ignore_patterns("rig.json"))
    with pytest.raises(InputError, match="no calibration"):
        run(tmp_path / "clip", bare)
    monkeypatch.setattr(sam, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"bimanual\[masks\].*grabcut"):
        run(tmp_path / "clip", segmenter="sam2")


def test_the_command_line_reports_in_json_and_refuses_with_status_2(studio, views, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cli.process, "prepare", lambda **_: None)
    command = [
        "reconstruct",
        str(views),
        "-o",
        str(tmp_path / "clip"),
        "--segmenter",
        "grabcut",
        "--no-video",
        "--json",
    ]
    assert cli.main(command) == 2
    assert "no object is named" in capsys.readouterr().err
    box = "cam2:{},{},{},{}".format(*studio.shoot(POSES[0])[2].box)
    assert cli.main([*command, "--object", box, "--mesh", str(views.parent / "scan.obj")]) == 0
    assert json.loads(capsys.readouterr().out)["seen"] == {"right hand": 1.0, "object 0": 1.0, "object 0's turn": 1.0}
    assert np.load(tmp_path / "clip" / "seen.npz")["turns"].all()


@pytest.mark.parametrize("name", ["human/solver.py", "human/data/open_hand.npz", "cameras/camera.py"])
def test_the_hands_stage_is_redone_when_the_core_changes(name, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "_CORE", tmp_path)
    monkeypatch.setattr(hand_source, "code_digest", stages.code_digest.__wrapped__)
    (file := tmp_path / name).parent.mkdir(parents=True)
    keys = []
    for content in "aab":
        file.write_text(content)
        keys.append(hand_source.TrackedHands("default", None, None, None).key)
    assert keys[0] == keys[1] != keys[2]
