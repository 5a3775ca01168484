"""Hand tracking on real footage or on folders from rendered_views.py (method: docs/hand-tracking.md)."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from bimanual_core.human.model import PARENTS
from bimanual_core.recording import Recording, open_recording
from bimanual_reconstruction.hands import PRESETS, HandTrack, track_hands

COLOURS = {"left": (255, 120, 0), "right": (0, 60, 255)}


def save_overlay(recording: Recording, tracks: dict[str, HandTrack], path: Path) -> None:
    """Three moments in up to four views. The left hand is blue and the right is red."""
    rows, columns = np.linspace(0, len(recording.times) - 1, 7).astype(int)[[1, 2, 5]], []
    for view, camera in enumerate(recording.rig.cameras[:4]):
        pictures = []
        for row, image in zip(rows, recording.frames(view, rows), strict=True):
            picture = np.zeros((*camera.size[::-1], 3), np.uint8) if image is None else image[..., ::-1].copy()
            for side, track in tracks.items():
                if track.seen[row]:
                    pixels = np.nan_to_num(camera.project(track.keypoints[row])).round().astype(np.int32)
                    cv2.polylines(picture, list(np.stack([pixels, pixels[PARENTS]], 1)), False, COLOURS[side], 3)
            pictures.append(cv2.resize(picture, (640, 360), interpolation=cv2.INTER_AREA))
        columns.append(np.vstack(pictures))
    cv2.imwrite(str(path), np.hstack(columns))


def measure(folder: Path, preset: str, overlays: Path | None) -> list[np.ndarray]:
    """Prints a line for each hand. Returns the true hands' joint errors (T, 21) in mm, NaN where unseen."""
    rendered = (folder / "truth").is_dir()
    recording = open_recording(folder / "views" if rendered else folder)
    start = time.process_time()
    tracks = track_hands(recording, preset=preset)
    seconds = len(recording.times) / recording.fps
    print(f"{folder.name}: {seconds:.1f} s, {(time.process_time() - start) / seconds:.1f} CPU seconds a second")
    truth, errors = np.load(folder / "truth" / "clip.npz") if rendered else {}, []
    for side in COLOURS:
        true = truth.get(f"{side}_joints")
        if track := tracks.get(side):
            projected = np.stack([camera.project(track.keypoints) for camera in recording.rig.cameras], axis=1)
            pixels = np.nanmedian(np.linalg.norm(projected - track.pixels, axis=-1))
            line = f"  {side}: seen in {track.seen.mean():.0%}, median reprojection {pixels:.1f} px"
            if true is not None:
                error = 1000 * np.linalg.norm(track.keypoints - true, axis=-1)
                errors.append(np.where(track.seen[:, None], error, np.nan))
                line += f", joints {np.nanmean(errors[-1]):.1f} mm where seen and {error.mean():.1f} mm in all frames"
            print(line + (" (NO SUCH HAND)" if rendered and true is None else ""), flush=True)
        elif true is not None:
            errors.append(np.full(true.shape[:2], np.nan))
            print(f"  {side}: NOT FOUND")
    if overlays:
        save_overlay(recording, tracks, overlays / f"{folder.name}.jpg")
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument("--overlays", type=Path, help="an existing folder for one picture of each take")
    arguments = parser.parse_args()
    if found := [each for path in arguments.folders for each in measure(path, arguments.preset, arguments.overlays)]:
        joints = np.concatenate(found)
        mean, median, seen = np.nanmean(joints), np.nanmedian(joints), np.isfinite(joints).mean()
        print(f"rendered, {len(found)} hands: seen in {seen:.0%}; there, mean {mean:.1f} mm and median {median:.1f} mm")
