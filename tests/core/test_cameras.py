import cv2
import numpy as np
import pytest

from bimanual_core.cameras import Camera, Rig, load_rig, rig_from_dict, rig_to_dict, save_rig, triangulate
from bimanual_core.cameras.camera_info import save_camera_info
from bimanual_core.errors import InputError


def random_camera(seed, terms=5):
    rng = np.random.default_rng(seed)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(rng.normal(size=3))[0], [*rng.normal(0, 0.05, 2), 1.2]
    matrix = np.array([[900 + seed, 0, 630.5], [0, 905, 350], [0, 0, 1]])
    distortion = rng.uniform(-1, 1, 8) * [0.2, 0.05, 0.003, 0.003, 0.02, 0.05, 0.02, 0.01]
    return Camera(f"cam_{seed}", (1280, 720), matrix, distortion[:terms], pose)


POINTS = np.random.default_rng(0).uniform(-0.25, 0.25, (7, 5, 3))
RIG = Rig(tuple(random_camera(seed, 8 if seed == 1 else 5) for seed in range(12)), True, {"left": np.eye(4)})


@pytest.mark.parametrize("terms", [5, 8])
@pytest.mark.parametrize("seed", range(4))
def test_projection_is_opencvs_and_normalize_undoes_it(seed, terms):
    camera = random_camera(seed, terms)
    rotation, shift = camera.camera_from_world[:3, :3], camera.camera_from_world[:3, 3]
    expected = cv2.projectPoints(
        POINTS.reshape(-1, 3), cv2.Rodrigues(rotation)[0], shift, camera.matrix, camera.distortion
    )[0].reshape(7, 5, 2)
    local = POINTS @ rotation.T + shift
    assert camera.project(POINTS) == pytest.approx(expected, abs=1e-8)
    assert camera.normalize(expected) == pytest.approx(local[..., :2] / local[..., 2:], abs=1e-9)
    assert rotation @ camera.position + shift == pytest.approx(0, abs=1e-12)
    assert np.isnan(camera.project(2 * camera.position)).all()


def test_a_scaled_camera_keeps_the_edges_of_the_image():
    camera = random_camera(0)
    small = camera.scaled(0.33)
    assert small.size == (422, 238)
    assert small.normalize([[-0.5, -0.5], [421.5, 237.5]]) == pytest.approx(
        camera.normalize([[-0.5, -0.5], [1279.5, 719.5]])
    )


def test_triangulation_skips_unweighted_views_and_needs_two():
    cameras = RIG.cameras[:4]
    pixels, weights = np.stack([camera.project(POINTS) for camera in cameras]), np.ones((4, 7, 5))
    pixels[0, 0], weights[0, 0] = 50, 0
    pixels[1, :2] = np.nan
    weights[1:, 6] = 0
    found = triangulate(cameras, pixels, weights)
    assert found[:6] == pytest.approx(POINTS[:6], abs=1e-8)
    assert np.isnan(found[6]).all()
    assert triangulate(cameras, pixels[:, 3, 0], np.ones(4)) == pytest.approx(POINTS[3, 0], abs=1e-8)


@pytest.mark.parametrize("name", ["rig.json", "rig", "rig.yaml", "calibration.toml", "camera_array.toml", "ros"])
def test_every_format_keeps_the_rig_also_with_a_bom_and_crlf(tmp_path, name):
    (save_camera_info if name == "ros" else save_rig)(RIG, tmp_path / name)
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("[!.]*")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    rig = load_rig(tmp_path / name)
    assert rig.on_table
    assert list(rig.arm_bases) == ([] if name == "ros" else ["left"])
    for camera in RIG.cameras:
        loaded = rig.cameras[rig.names.index(camera.name)]
        assert loaded.size == camera.size
        assert loaded.project(POINTS) == pytest.approx(camera.project(POINTS), abs=1e-4)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "cam_1"}, "two cameras are named 'cam_1'"),
        ({"size": [320, 240]}, "principal point of camera 'cam_0'"),
        ({"matrix": np.zeros((3, 3)).tolist()}, "matrix of camera 'cam_0'"),
        ({"distortion": [0.1, "x"]}, "distortion of camera 'cam_0'"),
        ({"distorsion": []}, "nearest is 'distortion'"),
        ({"camera_from_world": None}, "not its pose"),
        ({"camera_from_world": np.diag([1, 1, -1, 1]).tolist()}, "not a rotation"),
        ({"camera_from_world": (np.eye(4) + 900 * np.eye(4, k=3)).tolist()}, "in metres"),
    ],
)
def test_a_bad_camera_is_named(change, words):
    content = rig_to_dict(RIG)
    content["cameras"][0] |= change
    with pytest.raises(InputError, match=words):
        rig_from_dict(content, "rig.json")
