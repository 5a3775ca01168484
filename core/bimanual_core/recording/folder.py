"""A folder with one video, or one folder of images, for each camera."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bimanual_core import video
from bimanual_core.arrays import Floats
from bimanual_core.cameras import Rig, load_rig
from bimanual_core.errors import InputError
from bimanual_core.reading import parsing
from bimanual_core.recording import images
from bimanual_core.recording.assembly import STILL_FPS, assemble
from bimanual_core.recording.grouping import frame_period
from bimanual_core.recording.names import natural_order
from bimanual_core.recording.recording import Recording
from bimanual_core.recording.timestamps import read_timestamps

RIG_FILES = ("rig.json", "rig.yaml", "rig.toml", "calibration.toml", "camera_array.toml")
TIMESTAMP_FILES = ("timestamps.csv", "frame_time_history.csv")
FileView = video.Video | images.ImageFiles


def find_rig(folder: Path) -> Rig | None:
    return next((load_rig(folder / name) for name in RIG_FILES if (folder / name).exists()), None)


def open_folder(folder: Path, rig: Rig | None) -> Recording:
    views = _find_views(folder)
    table = next((folder / name for name in TIMESTAMP_FILES if (folder / name).exists()), None)
    stamps = _own_times(folder, views) if table is None else _listed_times(table, views)
    return assemble(folder, list(views), list(views.values()), stamps, rig)


def _visible(folder: Path) -> list[Path]:
    with parsing(folder, "a folder"):
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    return sorted(entries, key=lambda entry: natural_order(entry.name))


def _find_views(folder: Path) -> dict[str, FileView]:
    """Videos come first, so that a folder of pictures beside them is not taken for a camera."""
    views: dict[str, FileView] = {}
    entries = _visible(folder)
    for entry in entries:
        if entry.suffix.lower() in video.SUFFIXES and not entry.is_dir():
            if entry.stem in views:
                raise InputError(folder, f"camera {entry.stem} has two videos", "Move one of them away")
            views[entry.stem] = video.open_video(entry)
    for entry in [] if views else filter(Path.is_dir, entries):
        if files := [file for file in _visible(entry) if file.suffix.lower() in images.SUFFIXES]:
            views[entry.name] = _image_files(files)
    if not views:
        raise InputError(folder, "it holds no view", "Put one video, or one folder of images, in it for each camera")
    return views


def _image_files(files: Sequence[Path]) -> images.ImageFiles:
    with parsing(files[0], "an image"):
        size = images.upright_size(files[0])
    for file in files:
        try:
            other = images.upright_size(file)
        except OSError:
            continue  # It reads as a damaged frame.
        if other != size:
            cause = f"it is {other[0]}x{other[1]}, and camera {file.parent.name} starts at {size[0]}x{size[1]}"
            raise InputError(file, cause, "Give all of a camera's images one size and one orientation")
    return images.ImageFiles(tuple(files), size)


def _listed_times(table: Path, views: dict[str, FileView]) -> list[Floats]:
    stamps = []
    for (name, view), listed in zip(views.items(), read_timestamps(table, list(views)), strict=True):
        count = len(view.times if isinstance(view, video.Video) else view.files)
        if count > len(listed):
            cause = f"it has {len(listed)} rows for camera {name}, which has {count} frames"
            raise InputError(table, cause, "Give it a row for each frame, or remove it")
        if isinstance(view, images.ImageFiles) and count < len(listed):
            numbers = _file_numbers(view)
            if numbers is not None and numbers[-1] - numbers[0] >= count:
                cause = f"it has {len(listed)} rows for camera {name}, whose {count} images have gaps in their numbers"
                raise InputError(table, cause, "Remove the rows of the missing images")
        stamps.append(listed[:count])
    return stamps


def _own_times(folder: Path, views: dict[str, FileView]) -> list[Floats]:
    videos = [view for view in views.values() if isinstance(view, video.Video)]
    if not videos:
        return _image_times(folder, {name: view for name, view in views.items() if isinstance(view, images.ImageFiles)})
    if all(view.timecode and len(view.times) > 1 for view in videos):
        return [view.times - view.times[0] + _timecode_seconds(view) for view in videos]
    return [view.times for view in videos]


def _timecode_seconds(view: video.Video) -> float:
    with parsing(view.path, "a video with a timecode"):
        hours, minutes, seconds, frames = map(int, re.split("[:;.]", view.timecode or ""))
    period = frame_period(view.times)
    rate, minutes = round(1 / period), 60 * hours + minutes
    skipped = rate // 15 * (minutes - minutes // 10) if ";" in (view.timecode or "") else 0
    # Over a day, the rate must be exact: a whole number, or NTSC's 1000/1001 of one.
    exact = min(1 / rate, 1.001 / rate, key=lambda each: abs(each - period))
    return ((60 * minutes + seconds) * rate + frames - skipped) * exact


def _image_times(folder: Path, views: dict[str, images.ImageFiles]) -> list[Floats]:
    """Images with the same number belong together, so one that is missing shifts nothing."""
    counts = {name: len(view.files) for name, view in views.items()}
    numbers = [each for view in views.values() if (each := _file_numbers(view)) is not None]
    if len(numbers) == len(views):
        distinct = np.unique(np.concatenate(numbers))
        if len(distinct) < sum(counts.values()) and (np.diff(distinct) == 1).sum() >= (len(distinct) - 1) / 2:
            return [(each - distinct[0]) / STILL_FPS for each in numbers]
        if all(np.isin(each, max(numbers, key=len)).all() for each in numbers):
            return [np.searchsorted(distinct, each) / STILL_FPS for each in numbers]
    fewest, most = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
    if counts[fewest] != counts[most]:
        cause = f"camera {fewest} has {counts[fewest]} images and {most} has {counts[most]}, under unrelated names"
        raise InputError(folder, cause, "Give images of one moment the same number, or add a timestamps.csv")
    return [np.arange(count) / STILL_FPS for count in counts.values()]


def _file_numbers(view: images.ImageFiles) -> Floats | None:
    """The last number in each name, if they rise."""
    found = [re.findall("[0-9]+", file.stem) for file in view.files]
    numbers = np.array([float(each[-1]) if each else np.nan for each in found])
    return numbers if np.isfinite(numbers).all() and (np.diff(numbers) > 0).all() else None
