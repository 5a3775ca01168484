"""The folder through which other models take part (docs/reconstruction.md). We write its frames; they add results."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import trimesh
from numpy.typing import NDArray

from bimanual_core.arrays import Floats, Ints
from bimanual_core.atomic import staged_folder
from bimanual_core.cameras import Rig
from bimanual_core.errors import InputError
from bimanual_core.mesh_file import FORMATS, MAX_MESH_MB
from bimanual_core.reading import check_file, check_version, parsing, read_arrays, read_json
from bimanual_core.recording import Recording
from bimanual_reconstruction.roles import Depth, Report
from bimanual_reconstruction.views import Map, View, read_views

VERSION, INDEX = 1, "cameras.json"


def write_frames(recording: Recording, folder: Path, report: Report) -> None:
    """Every frame without distortion, and the cameras that go with them."""
    assert recording.rig
    with staged_folder(folder, kind="folder of frames") as staging:
        for row, views in enumerate(read_views(recording, range(len(recording.times)))):
            report("writing frames", row / len(recording.times))
            for view in views:
                (place := staging / "frames" / str(view.index)).mkdir(parents=True, exist_ok=True)
                PIL.Image.fromarray(view.image).save(place / f"{row:06}.jpg", quality=95)
        (staging / INDEX).write_text(json.dumps(_index(recording), indent=1) + "\n")


def _index(recording: Recording) -> dict[str, Any]:
    assert recording.rig
    cameras = [
        {
            "name": each.name,
            "size": list(each.size),
            "matrix": each.matrix.tolist(),
            "camera_from_world": each.camera_from_world.tolist(),
        }
        for each in recording.rig.cameras
    ]
    return {"version": VERSION, "fps": recording.fps, "rows": len(recording.times), "cameras": cameras}


class Models:
    """Objects are numbered from 0, in the order of their boxes."""

    def __init__(self, folder: Path, recording: Recording) -> None:
        assert recording.rig
        self.folder, self._rows = folder, len(recording.times)
        self._rig: Rig = recording.rig
        index = read_json(folder / INDEX)
        check_version(folder / INDEX, index, VERSION)
        if not isinstance(index, dict) or any(index.get(key) != _index(recording)[key] for key in ("rows", "cameras")):
            cause = f"it is of other frames or another calibration than {recording.path}"
            raise InputError(folder / INDEX, cause, "Write it again with --frames-only, and run the models again")
        self.has_depth = (folder / "depth").is_dir()

    def has_masks(self, number: int) -> bool:
        return (self.folder / "masks" / str(number)).is_dir()

    def with_masks(self, number: int, row: int, views: list[View]) -> list[View]:
        masked = []
        for view in views:
            image = self._image(Path("masks", str(number)), view, row)
            size = view.camera.size
            masked.append(
                view
                if image is None
                else replace(view, mask=np.asarray(image.convert("L").resize(size, PIL.Image.Resampling.NEAREST)) > 0)
            )
        return masked

    def depth(self, row: int, views: list[View], guesses: list[Map]) -> list[Depth]:
        """A DepthSource."""
        depths = []
        for view, guess in zip(views, guesses, strict=True):
            if (image := self._image(Path("depth"), view, row)) is None:
                continue
            if not image.mode.startswith("I"):
                path = self.folder / "depth" / str(view.index) / f"{row:06}.png"
                raise InputError(path, "it is not a 16-bit grey image", "Write depth as 16-bit millimetres")
            whole = self._rig.cameras[view.index]
            rays = view.camera.normalize(np.indices(view.camera.size).T)
            pixels = (rays * whole.matrix.diagonal()[:2] + whole.matrix[:2, 2] + 0.5) * np.divide(
                image.size, whole.size
            )
            x, y = np.clip(pixels.astype(int), 0, np.subtract(image.size, 1)).T
            metres = np.asarray(image)[y.T, x.T] / 1000
            depths.append(
                Depth(view.camera, np.where((metres > 0) & np.isfinite(guess), metres, np.nan).astype(np.float32))
            )
        return depths

    def mesh(self, number: int) -> tuple[Floats, Ints] | None:
        """At any scale."""
        for path in filter(Path.exists, (self.folder / "meshes" / f"{number}.{kind}" for kind in FORMATS)):
            check_file(path, MAX_MESH_MB)
            with parsing(path, "a mesh"):
                mesh = trimesh.load_mesh(path, skip_materials=True)
                mesh.merge_vertices(merge_tex=True, merge_norm=True)
                if not len(mesh.faces):
                    raise ValueError("it has no faces")
                return np.asarray(mesh.vertices), np.asarray(mesh.faces)
        return None

    def poses(self, number: int) -> Floats | None:
        """(T, V, 4, 4) world_from_object, as each camera has it."""
        if not (path := self.folder / "poses" / f"{number}.npz").exists():
            return None
        poses: NDArray[Any] = read_arrays(path).get("camera_from_object", np.zeros(0))
        if poses.shape != (shape := (self._rows, len(self._rig.cameras), 4, 4)) or poses.dtype.kind != "f":
            raise InputError(
                path, f"it has no camera_from_object of floats with shape {shape}", "Write NaN for absent poses"
            )
        return np.asarray(np.linalg.inv([camera.camera_from_world for camera in self._rig.cameras]) @ poses)

    def _image(self, kind: Path, view: View, row: int) -> PIL.Image.Image | None:
        if not (path := self.folder / kind / str(view.index) / f"{row:06}.png").exists():
            return None
        with parsing(path, "a PNG image"), PIL.Image.open(path) as image:
            return image.copy()
