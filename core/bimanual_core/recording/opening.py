"""Opens a Recording from any of the forms in which it is stored."""

from pathlib import Path

from bimanual_core.cameras import Rig, load_rig
from bimanual_core.errors import InputError
from bimanual_core.recording.folder import find_rig, open_folder
from bimanual_core.recording.recording import Recording


def open_recording(path: Path | str, rig: Rig | Path | str | None = None, *, calibrated: bool = True) -> Recording:
    """Opens a folder of views. `rig` replaces the calibration stored there, which is ignored unless `calibrated`."""
    path = Path(path)
    if isinstance(rig, Path | str):
        rig = load_rig(Path(rig))
    if not path.is_dir():
        raise InputError(path, "it is not a folder", "Give a folder with one video or image folder for each camera")
    return open_folder(path, rig or (find_rig(path) if calibrated else None))
