"""Makes a Recording of views and their timestamps, and says what is irregular in them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Rig
from bimanual_core.errors import InputError
from bimanual_core.recording.grouping import SAME_RATE, common_period, frame_period, group
from bimanual_core.recording.names import find_name
from bimanual_core.recording.recording import Recording, View

STILL_FPS = 30.0
"""Assumed where nothing gives a rate."""
MAX_SETS = 1_000_000


def assemble(
    path: Path,
    names: Sequence[str],
    views: Sequence[View],
    stamps: Sequence[Floats],
    rig: Rig | None,
    notes: Sequence[str] = (),
) -> Recording:
    """`stamps` are each view's rising times, on a clock that all share."""
    _check_overlap(path, names, stamps)
    period = common_period(stamps) if max(map(len, stamps)) > 1 else 1 / STILL_FPS
    for name, each in zip(names, stamps, strict=True):
        if len(each) and (each[-1] - each[0]) / period > MAX_SETS:
            cause = f"camera {name} spans {each[-1] - each[0]:.0f} s, over the limit of {MAX_SETS} frames"
            raise InputError(path, cause, "Check its timestamps, or split the recording")
    times, numbers = group(stamps, period)
    notes = list(notes)
    for name, each, given in zip(names, stamps, numbers.T, strict=True):
        notes += [f"camera {name} {note}" for note in _irregularities(each - times[0], given, times - times[0], period)]
    times -= times[0]
    fitted = None if rig is None else fit_rig(path, rig, names, [view.size for view in views])
    for camera in rig.cameras if rig else ():
        index = find_name(camera.name, names)
        if index is not None and views[index].size != camera.size:
            sizes = "was calibrated at {}x{}, and its {}x{}".format(*camera.size, *views[index].size)
            notes.append(f"camera {names[index]} {sizes} frames are taken to show the same field")
    return Recording(path, tuple(names), fitted, 1 / period, times, numbers, tuple(views), tuple(notes))


def _check_overlap(path: Path, names: Sequence[str], stamps: Sequence[Floats]) -> None:
    spans = {name: (each[0], each[-1]) for name, each in zip(names, stamps, strict=True) if len(each)}
    if not spans:
        raise InputError(path, "it holds no frame", "Record it again")
    usual_start, usual_end = sorted(spans.values())[(len(spans) - 1) // 2]
    reach = max(usual_end, *(end for start, end in spans.values() if start <= usual_end))
    for name, (start, end) in spans.items():
        apart = max(start - reach, usual_start - end)
        if apart > 1.0:
            cause = f"camera {name} shares no time with the others: it is {apart:.1f} s apart from them"
            raise InputError(path, cause, "Put all the cameras' times on one clock, in timestamps.csv")


def _irregularities(stamps: Floats, numbers: Ints, times: Floats, period: float) -> list[str]:
    present = numbers >= 0
    if not present.any():
        return ["has no frame"]
    found = []
    first, last = np.flatnonzero(present)[[0, -1]]
    ratio = frame_period(stamps) / period if len(stamps) > 1 else 1.0
    if abs(ratio - 1) > SAME_RATE:
        found.append(f"runs at {1 / (ratio * period):.4g} fps, and is matched to sets at {1 / period:.4g} fps")
    elif gaps := int((~present[first:last]).sum()):
        at = times[first + present[first:].argmin()]
        found.append(f"lacks {gaps} of {last - first + 1} frames, the first at {at:.2f} s")
    if (offset := np.median(np.abs(stamps[numbers[present]] - times[present]))) > period / 5:
        found.append(f"is about {1000 * offset:.0f} ms out of step with its sets")
    if first >= ratio - 0.5:
        found.append(f"starts {times[first]:.2f} s late")
    if len(times) - 1 - last >= ratio - 0.5:
        found.append(f"ends {times[-1] - times[last]:.2f} s early")
    return found


def fit_rig(path: Path, rig: Rig, names: Sequence[str], sizes: Sequence[tuple[int, int]]) -> Rig:
    """The views' own cameras. A view that was resized as a whole gets a camera that is resized alike."""
    cameras = []
    for name, size in zip(names, sizes, strict=True):
        index = find_name(name, rig.names)
        if index is None:
            cause = f"camera {name} is not in the calibration, which has {', '.join(rig.names):.300}"
            raise InputError(path, cause, "Name each view after its camera, or move it out of the folder")
        camera = rig.cameras[index]
        scaled = camera.scaled(size[0] / camera.size[0])
        if scaled.size != size:
            cause = "camera {} is {}x{} upright, and was calibrated at {}x{}".format(name, *size, *camera.size)
            raise InputError(path, cause, "Calibrate it with the crop and orientation that it has")
        cameras.append(replace(scaled, name=name))
    return replace(rig, cameras=tuple(cameras))
