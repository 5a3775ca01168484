"""The maker's meshes, for looks only."""

from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hands.urdf import read_urdf


def visual_meshes(model: HandModel, folder: str | Path) -> dict[str, tuple[Floats, Ints]]:
    """Vertices and faces by link name, in link frames, from the first URDF under `folder` that is this hand."""
    folder = Path(folder)
    failure = InputError(
        folder,
        f"it holds no URDF of the {model.side} {model.name} hand",
        "Name the maker's folder, with its URDF and meshes",
    )
    for path in sorted(folder.rglob("*.urdf")):
        try:
            urdf = read_urdf(path, model.link_names[0])
        except InputError:
            continue  # another robot, or the other side
        # Some makers give both sides the same names, so compare the geometry too.
        origins = [joint.parent_from_joint[:3, 3] for joint in urdf.joints]
        if tuple(urdf.link_names) != model.link_names or not np.allclose(origins, model.origin_pos, atol=1e-3):
            continue
        try:
            shapes = urdf.shapes("visual")
        except InputError as error:
            failure = error
            continue
        for shape in shapes.values():
            shape.merge_vertices()
        return {model.link_names[link]: (np.array(s.vertices), np.array(s.faces)) for link, s in shapes.items()}
    raise failure
