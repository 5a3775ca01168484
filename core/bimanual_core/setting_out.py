"""Where an operator puts the objects."""

import numpy as np

from bimanual_core.demonstration import Demonstration
from bimanual_core.hinges import hinge_angles
from bimanual_core.resting import rotation_matrices


def placement(demo: Demonstration) -> list[str]:
    """A line for each part. The axes are its mesh's, and headings turn from the cell's x axis towards its y axis."""
    lines, turns, angles = [], rotation_matrices(demo.object_quat[0]), hinge_angles(demo)[0]
    for k, (part, turn) in enumerate(zip(demo.objects, turns, strict=True)):
        if part.hinge:
            lines.append(f"{part.name}: at {np.degrees(angles[k]):.0f}° on its hinge to {part.hinge.parent}")
            continue
        x, y, z = demo.object_pos[0, k] + turn @ (part.vertices.min(0) + part.vertices.max(0)) / 2
        up = int(np.abs(turn[2]).argmax())
        level = max((axis for axis in range(3) if axis != up), key=lambda axis: np.ptp(part.vertices[:, axis]))
        heading = round(np.degrees(np.arctan2(turn[1, level], turn[0, level])))
        tilt = np.degrees(np.arccos(min(abs(turn[2, up]), 1)))
        lines.append(
            f"{part.name}: middle at x = {x:.3f} m, y = {y:.3f} m, {z - demo.table_height:.3f} m above the table, "
            f"with its {'xyz'[up]} axis {f'{tilt:.0f}° from ' * bool(tilt > 3)}"
            f"{'up' if turn[2, up] > 0 else 'down'} and its {'xyz'[level]} axis heading {heading}°"
        )
    return lines
