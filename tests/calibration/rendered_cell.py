"""Renders the recordings that calibrate a simulated cell whose arms are not quite where its file says.

Usage: rendered_cell.py CELL FOLDER SEED, with MUJOCO_GL set. Poses come from MuJoCo's kinematics, not the product's.
"""

import json
import sys
from pathlib import Path

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_calibration.robot import load_robot
from bimanual_core.cells import load_cell
from bimanual_sim.arms.scene import cell_scene
from bimanual_sim.mjcf import palm_name

WIDTH, HEIGHT, POSES = 1280, 720, 12
SQUARE, THICKNESS = 0.045, 0.006
BOARD = f"""kind = "charuco"
columns = 7
rows = 5
square = {SQUARE}
marker = {0.7 * SQUARE}
dictionary = "DICT_4X4_50"
thickness = {THICKNESS}
"""
EYES = {"a": [1.2, 0.55, 0.95], "b": [1.2, -0.55, 1.0], "c": [0.45, 0.1, 1.15]}
"""Above the table's top."""


def pose(pos, rotation):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, pos
    return matrix


def studio(cell, folder):
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    pattern = cv2.aruco.CharucoBoard((7, 5), 1, 0.7, markers).generateImage((840, 600))
    cv2.imwrite(str(folder / "board.png"), np.pad(pattern, 30, constant_values=255))
    spec = mujoco.MjSpec.from_string(cell_scene(cell, None).xml)
    spec.visual.global_.offwidth, spec.visual.global_.offheight = WIDTH, HEIGHT
    spec.visual.headlight.ambient, spec.visual.headlight.specular = [0.45] * 3, [0] * 3
    spec.visual.quality.numslices, spec.visual.quality.numstacks, spec.visual.quality.offsamples = 8, 4, 0
    spec.add_texture(name="board", type=mujoco.mjtTexture.mjTEXTURE_2D, file=str(folder / "board.png"))
    spec.add_material(name="board").textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "board"
    board = spec.worldbody.add_body(name="board", mocap=True)
    half = [3.75 * SQUARE, 2.75 * SQUARE, THICKNESS / 2]
    board.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=half, material="board")
    for name, eye in EYES.items():
        back = np.subtract(eye, [0.62, 0, 0.15]) / np.linalg.norm(np.subtract(eye, [0.62, 0, 0.15]))
        right = np.cross([0, 0, 1], back) / np.hypot(*back[:2])
        quat = Rotation.from_matrix(np.c_[right, np.cross(back, right), back]).as_quat(scalar_first=True)
        spec.worldbody.add_camera(name=name, pos=np.add(eye, [0, 0, cell.table.height]), quat=quat, fovy=48)
    return spec.compile()


def main(name, folder, seed):
    rng, bases = np.random.default_rng(seed), {}
    for arm, listed in load_robot(name).cell_from_base.items():
        rpy = Rotation.from_matrix(listed[:3, :3]).as_euler("xyz") + rng.uniform(-1, 1, 3) * [0.008, 0.008, 0.03]
        bases[arm] = {"pos": (listed[:3, 3] + rng.uniform(-0.012, 0.012, 3)).tolist(), "rpy": rpy.tolist()}
    arms = {arm: {"base": base} for arm, base in bases.items()}
    (folder / "true.yaml").write_text(json.dumps({"extends": name, "arms": arms}))
    (folder / "board.toml").write_text(BOARD)
    cell = load_cell(folder / "true.yaml")
    model, top = studio(cell, folder), cell.table.height
    data, renderer = mujoco.MjData(model), mujoco.Renderer(model, HEIGHT, WIDTH)
    slots = [model.joint(joint).qposadr[0] for joint in cell.arms.joint_names]

    def palm(side, angles):
        data.qpos[slots] = angles
        mujoco.mj_kinematics(model, data)
        return pose(data.body(palm_name(side)).xpos, data.body(palm_name(side)).xmat.reshape(3, 3))

    def shoot(recording, number, board):
        data.mocap_pos[-1] = board[:3, 3]
        data.mocap_quat[-1] = Rotation.from_matrix(board[:3, :3]).as_quat(scalar_first=True)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        for camera in EYES:
            renderer.update_scene(data, camera)
            gray = cv2.GaussianBlur(cv2.cvtColor(renderer.render(), cv2.COLOR_RGB2GRAY), (0, 0), 0.7)
            gray = cv2.add(gray, rng.integers(0, 8, gray.shape, np.uint8))
            (folder / recording / camera).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / recording / camera / f"{number}.jpg"), gray, [cv2.IMWRITE_JPEG_QUALITY, 80])

    palm("left", cell.arms.home)
    for number in range(POSES):
        pos = rng.uniform([0.55, -0.3, top + 0.15], [0.9, 0.3, top + 0.5])
        shoot("waved", number, pose(pos, Rotation.from_rotvec(rng.uniform(-0.6, 0.6, 3)).as_matrix()))
    for number, (x, y) in enumerate([(0.8, 0.25), (0.8, -0.25), (0.65, 0)]):
        shoot("table", number, pose([x, y, top + THICKNESS / 2], Rotation.from_rotvec([0, 0, number]).as_matrix()))
    for side in ("left", "right"):
        at_home, rows = palm(side, cell.arms.home), []
        grip = np.linalg.inv(at_home) @ pose(at_home[:3, 3] + [0.22, 0, 0.06], np.eye(3))
        for _ in range(20_000):
            angles, chain = cell.arms.home.copy(), cell.arms.chain(side)[-7:]
            angles[chain] += rng.uniform(-0.7, 0.7, len(chain))
            angles = np.clip(angles, *cell.arms.joint_range.T)
            board = palm(side, angles) @ grip
            if board[2, 2] > 0.75 and (np.abs(board[:3, 3] - [0.68, 0, top + 0.25]) < [0.2, 0.35, 0.13]).all():
                shoot(side, len(rows), board)
                rows.append(angles)
            if len(rows) == POSES:
                break
        np.savetxt(folder / side / "joints.csv", rows, "%.5f", ",", header=",".join(cell.arms.joint_names), comments="")
    renderer.close()
    cameras = {
        camera: pose(data.camera(camera).xpos, data.camera(camera).xmat.reshape(3, 3) * [1, -1, -1]).tolist()
        for camera in EYES
    }
    (folder / "truth.json").write_text(json.dumps({"cameras": cameras, "bases": bases, "table": top}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
