"""Opens a Recording from any of the forms in which it is stored."""

from pathlib import Path

from bimanual_core.cameras import Rig, load_rig
from bimanual_core.errors import InputError
from bimanual_core.recording.folder import find_rig, open_folder
from bimanual_core.recording.recording import Recording
from bimanual_core.recording.take import open_take


def open_recording(path: Path | str, rig: Rig | Path | str | None = None, *, calibrated: bool = True) -> Recording:
    """Opens a take or a folder of views. `rig` replaces its own calibration, which is ignored unless `calibrated`."""
    path = Path(path)
    if isinstance(rig, Path | str):
        rig = load_rig(Path(rig))
    if path.is_file() and path.suffix.lower() == ".mcap":
        return open_take(path, rig, calibrated)
    if not path.is_dir():
        cause = "it is neither a folder nor a take" if path.exists() else "there is no such file or folder"
        raise InputError(path, cause, "Give an .mcap take, or a folder with one video or image folder for each camera")
    return open_folder(path, rig or (find_rig(path) if calibrated else None))
