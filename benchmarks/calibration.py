"""Camera calibration beside aniposelib, on the same real videos, on one thread (method: docs/calibration.md).

FOLDER holds cam_N.mp4, charuco.toml and camera_array.toml. aniposelib needs another build of OpenCV, so it runs in
its own environment: `python3 -m venv peer && peer/bin/pip install aniposelib`, then `--peer peer/bin/python`.
This file is also what that interpreter runs, which is why each side imports inside its function.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

FOLDS, BLOCK = 3, 5
"""Frames are left out in runs of BLOCK, because a frame is much like the next."""
LENSES = ("fitted", "given")


def left_out(frames, fold):
    return np.asarray(frames) // BLOCK % FOLDS == fold


def run_peer(job: dict, out: Path) -> None:
    from aniposelib.boards import CharucoBoard
    from aniposelib.cameras import CameraGroup

    class Board(CharucoBoard):
        def detect_image(self, image, camera=None):
            """aniposelib has no setting for a board that is printed in negative."""
            gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
            corners, ids = super().detect_image(~gray if job["inverted"] else gray)
            return corners.reshape(-1, 1, 2), ids.reshape(-1, 1)

    board = Board(*job["board"])
    start = time.process_time()
    rows = [board.detect_video(video, skip=1) for video in job["videos"]]
    seconds = {"detect": time.process_time() - start}
    pixels = np.full((len(rows), job["frames"], board.total_size, 2), np.nan)
    for camera, found in enumerate(rows):
        for row in found:
            pixels[camera, row["framenum"]] = row["filled"][:, 0]
    for lenses in LENSES:
        for fold in range(FOLDS):
            given = lenses == "given"
            group = CameraGroup.load(str(out / "lenses.toml")) if given else CameraGroup.from_names(job["names"])
            for camera, size in zip(group.cameras, job["sizes"], strict=True):
                camera.set_size(size)
            kept = [[row for row in found if not left_out(row["framenum"], fold)] for found in rows]
            np.random.seed(fold)  # noqa: NPY002
            start = time.process_time()
            group.calibrate_rows(kept, board, init_intrinsics=not given, only_extrinsics=given, verbose=False)
            seconds[f"{lenses}{fold}"] = time.process_time() - start
            group.dump(str(out / f"{lenses}{fold}.toml"))
    np.savez(out / "peer.npz", pixels=pixels, **seconds)


def score(cameras, pixels, corners):
    """Reprojection errors of corners (V, T, N, 2) triangulated one by one, and errors of the distances between them."""
    from bimanual_core.cameras import triangulate

    points = triangulate(cameras, pixels)
    misses = np.linalg.norm([camera.project(points) for camera in cameras] - pixels, axis=-1)
    a, b = np.triu_indices(len(corners), 1)
    lengths = np.linalg.norm(points[:, a] - points[:, b], axis=-1) - np.linalg.norm(corners[a] - corners[b], axis=-1)
    return misses[np.isfinite(misses)], 1000 * np.abs(lengths[np.isfinite(lengths)])


def compare(folder: Path, peer: str, out: Path) -> None:
    from bimanual_calibration.board import load_board
    from bimanual_calibration.cameras import fit_cameras
    from bimanual_calibration.sightings import find_sightings
    from bimanual_core.cameras import load_rig, save_rig
    from bimanual_core.recording import open_recording

    board = load_board(folder / "charuco.toml")
    start = time.process_time()
    recording = open_recording(folder, load_rig(folder / "camera_array.toml", poses=False))
    frames, names = np.arange(len(recording.times)), recording.names
    sightings = find_sightings(recording, board, frames)
    seconds = {"bimanual": {"detect": time.process_time() - start}}
    if (recording.numbers != frames[:, None]).any():
        sys.exit("aniposelib pairs frames by their numbers, which these videos' timestamps do not")
    save_rig(recording.rig, out / "lenses.toml")
    bits, count = board.dictionary.removeprefix("DICT_").split("_")
    job = {
        "board": [board.columns, board.rows, board.square, board.marker, int(bits[0]), int(count)],
        "inverted": board.inverted,
        "videos": [str(folder / f"{name}.mp4") for name in names],
        "names": names,
        "sizes": recording.sizes,
        "frames": len(frames),
    }
    subprocess.run([peer, __file__, str(out), "--job", json.dumps(job)], check=True, stdout=subprocess.DEVNULL)
    seconds["aniposelib"] = dict(np.load(out / "peer.npz"))
    found = {"aniposelib": seconds["aniposelib"].pop("pixels")}
    found["bimanual"] = np.full_like(found["aniposelib"], np.nan)
    found["bimanual"][sightings.camera, sightings.row] = sightings.pixels

    print("| Lenses | Tool | Corners of | Median, mean, RMS px | Distances: mean, 95% mm | Detect, fit CPU s |")
    for lenses in LENSES:
        rigs = {"aniposelib": [load_rig(out / f"{lenses}{fold}.toml").cameras for fold in range(FOLDS)], "bimanual": []}
        for fold in range(FOLDS):
            start = time.process_time()
            kept, given = sightings[~left_out(sightings.row, fold)], lenses == "given" and recording.rig.cameras
            rigs["bimanual"].append(fit_cameras(names, recording.sizes, kept, board, folder, given).bundle.cameras)
            seconds["bimanual"][f"{lenses}{fold}"] = time.process_time() - start
        for tool, fitted in rigs.items():
            # The quickest fold, which leaves out aniposelib's compilation.
            times = f"{seconds[tool]['detect']:.1f}, {min(seconds[tool][f'{lenses}{k}'] for k in range(FOLDS)):.2f}"
            for finder, pixels in found.items():
                folds = [score(fitted[k], pixels[:, left_out(frames, k)], board.corners) for k in range(FOLDS)]
                px, mm = map(np.concatenate, zip(*folds, strict=True))
                errors = f"{np.median(px):.2f}, {px.mean():.2f}, {np.sqrt((px**2).mean()):.2f}"
                lengths = f"{mm.mean():.2f}, {np.percentile(mm, 95):.2f}"
                print(f"| {lenses} | {tool} | {finder} | {errors} | {lengths} | {times} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", default=sys.executable, help="a Python that has aniposelib")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if os.environ.get("OMP_NUM_THREADS") != "1":  # Idle threads spin, which would count as CPU time.
        single = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | single)
    cv2.setNumThreads(1)
    if options.job:
        run_peer(options.job, options.folder)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(options.folder, options.peer, Path(scratch))
