"""`reconstruct`: from calibrated views to a keypoint clip."""

import json
import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bimanual.progress import Progress
from bimanual_core.atomic import check_replaceable, staged_folder
from bimanual_core.clip_file import load_demonstration, save_demonstration
from bimanual_core.clip_meta import MAX_OBJECTS
from bimanual_core.clip_motion import MAX_SECONDS
from bimanual_core.demonstration import Demonstration
from bimanual_core.distance_field import distance_fields
from bimanual_core.errors import InputError
from bimanual_core.recording import Recording, open_recording
from bimanual_core.reference import NO_CONTACT
from bimanual_reconstruction.contact import bimanual_share
from bimanual_reconstruction.exchange import Models, write_frames
from bimanual_reconstruction.hand_source import TrackedHands
from bimanual_reconstruction.masks.grabcut import grabcut
from bimanual_reconstruction.masks.sam import Sam
from bimanual_reconstruction.multiview import PRESETS, Pipeline, Reconstruction
from bimanual_reconstruction.objects.body import load_scan
from bimanual_reconstruction.overlay import write_overlay
from bimanual_reconstruction.stages import files_digest
from bimanual_reconstruction.subjects import Subject, parse_subject
from bimanual_sim.contacts import contact_labels

OVERLAY, SEEN, SUMMARY = "overlay.mp4", "seen.npz", "reconstruction.json"
SEGMENTERS = ("sam2", "grabcut")


@dataclass(frozen=True)
class Reconstructed:
    clip: Path
    problem: str | None
    """Why `transfer` would refuse the clip, or None."""
    seen: dict[str, float]
    """The share of frames in which each hand, each object and each object's turn was seen."""
    bimanual_contact: float | None
    seconds: float
    cpu_s: float
    overlay: Path | None
    notes: tuple[str, ...]

    def record(self) -> dict[str, Any]:
        paths = {"clip": str(self.clip), "overlay": self.overlay and str(self.overlay)}
        return vars(self) | paths | {"usable": self.problem is None}

    def summary(self) -> str:
        seen = ", ".join(f"{name} {share:.0%}" for name, share in self.seen.items())
        lines = [f"Wrote {self.clip}: {self.seconds:.1f} s. Frames seen: {seen}."]
        if self.bimanual_contact is not None:
            lines.append(f"Both hands touch in {self.bimanual_contact:.0%} of the frames with contact.")
        if self.problem:
            lines.append(f"It cannot be transferred: {self.problem}.")
        return "\n".join(lines + [f"Check it in {self.overlay}."] * bool(self.overlay))


def reconstruct(
    source: Path | str,
    output: Path | str,
    objects: Sequence[str | Sequence[float]] = (),
    meshes: Sequence[Path | str] = (),
    *,
    rig: Path | str | None = None,
    flat_hands: Path | str | None = None,
    mano: Path | str | None = None,
    models: Path | str | None = None,
    segmenter: str = "sam2",
    preset: str = "default",
    video: bool = True,
    quiet: bool = False,
) -> Reconstructed:
    """Reconstructs a take or a folder of views into the clip folder `output` (docs/reconstruction.md).

    `objects` are boxes on the first frame, and `meshes` are scans of the first of them, in the same order.
    """
    cpu, output = time.process_time(), Path(output)
    for option, value, choices in (("--segmenter", segmenter, SEGMENTERS), ("--preset", preset, PRESETS)):
        if value not in choices:
            raise InputError(option, f"{value!r} is not known", f"Choose {' or '.join(choices)}")
    recording = _open(source, rig)
    subjects = _subjects(recording, objects, meshes)
    check_replaceable(output, "clip")
    given = Models(Path(models), recording) if models else None
    prompted = not (given and all(map(given.has_masks, range(len(subjects)))))
    segment = Sam() if segmenter == "sam2" and prompted else grabcut
    flat = _open(flat_hands, rig) if flat_hands else None
    hands = TrackedHands(PRESETS[preset].hands, Path(mano) if mano else None, flat, given.folder if given else None)
    name = Path(os.path.abspath(output)).name
    with closing(Progress(name, quiet=quiet)) as progress:
        key = files_digest(recording.path, without=output)
        found = Pipeline(recording, key, segment, segmenter, hands, hands.key, PRESETS[preset], given, progress).run(
            name, subjects
        )
        with tempfile.TemporaryDirectory() as scratch:
            _save(found, Path(scratch))
            problem, notes = _problem(Path(scratch)), (*recording.notes, *found.notes)
        while problem and _problem(output) is None:
            kept, output = output, Path(f"{os.path.abspath(output)}.failed")
            notes += (f"The earlier usable clip in {kept} is kept, and this one goes to {output}.",)
        with staged_folder(output, "clip") as staging:
            _save(found, staging)
            if video:
                write_overlay(recording, found.hands, found.objects, staging / OVERLAY, progress)
            seen = {f"{side} hand": float(each.mean()) for side, (_, each) in found.hands.items()}
            for number, (_, track) in enumerate(found.objects):
                seen[f"object {number}"] = float(track.seen.mean())
                seen[f"object {number}'s turn"] = float(track.turn_seen.mean())
            share = _two_handed(found.demo)
            summary = {"version": 1, "world_from_rig": found.world_from_rig.tolist(), "preset": preset, "seen": seen}
            (staging / SUMMARY).write_text(json.dumps(summary | {"bimanual_contact": share, "notes": notes}, indent=1))
    overlay = output / OVERLAY if video else None
    return Reconstructed(output, problem, seen, share, found.demo.seconds, time.process_time() - cpu, overlay, notes)


def export_frames(
    source: Path | str, output: Path | str, *, rig: Path | str | None = None, quiet: bool = False
) -> Path:
    """Writes the folder that the runners of other models read and add to."""
    with closing(Progress(Path(output).name, quiet=quiet)) as progress:
        write_frames(_open(source, rig), Path(output), progress)
    return Path(output)


def _open(source: Path | str, rig: Path | str | None) -> Recording:
    recording = open_recording(source, rig)
    if recording.rig is None:
        raise InputError(
            source, "it has no calibration", "Put a rig.json from `bimanual calibrate` in it, or give --rig"
        )
    if len(recording.names) < 2:
        raise InputError(source, "it has one view, and depth needs several", "Record with three cameras or more")
    if len(recording.times) < 3 or recording.times[-1] > MAX_SECONDS:
        cause = f"it has {len(recording.times)} frames in {recording.times[-1]:.1f} s"
        raise InputError(source, cause, f"Give from 3 frames to {MAX_SECONDS:g} s")
    return recording


def _subjects(
    recording: Recording, objects: Sequence[str | Sequence[float]], meshes: Sequence[Path | str]
) -> list[Subject]:
    if not objects:
        remedy = f"Give --object X0,Y0,X1,Y1, a box around it in camera {recording.names[0]}'s first frame"
        raise InputError(recording.path, "no object is named", remedy)
    if len(meshes) > len(objects):
        raise InputError(meshes[len(objects)], "this mesh has no box", "Give one --object for each --mesh")
    subjects = [parse_subject(prompt, recording) for prompt in objects]
    for number, mesh in enumerate(meshes):
        subjects[number] = replace(subjects[number], scan=load_scan(Path(mesh)))
    if sum(len(subject.scan or [None]) for subject in subjects) > MAX_OBJECTS:
        raise InputError("--object", f"a clip holds at most {MAX_OBJECTS} objects and parts", "Name fewer")
    return subjects


def _save(found: Reconstruction, folder: Path) -> None:
    """Poses that were not seen are saved as NaN."""
    tracks = [track for body, track in found.objects for _ in body.parts]
    seen, turns = np.stack([track.seen for track in tracks], 1), np.stack([track.turn_seen for track in tracks], 1)
    pos, quat = (np.where(seen[..., None], each, np.nan) for each in (found.demo.object_pos, found.demo.object_quat))
    save_demonstration(replace(found.demo, object_pos=pos, object_quat=quat), folder)
    marks: dict[str, Any] = {side: each for side, (_, each) in found.hands.items()}
    np.savez_compressed(folder / SEEN, objects=seen, turns=turns, **marks)


def _problem(folder: Path) -> str | None:
    """Why `transfer` would refuse the clip, if it would."""
    try:
        load_demonstration(folder)
    except InputError as error:
        return error.cause.replace("is NaN or a placeholder", "was not seen")
    return None


def _two_handed(demo: Demonstration) -> float | None:
    labels = contact_labels(demo, distance_fields(demo.objects))
    return bimanual_share([np.stack([(each != NO_CONTACT).any(1) for each in labels.values()], 1)])
