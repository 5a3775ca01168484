"""Where the operator puts the objects, and whether the run leaves them standing."""

import numpy as np

from bimanual_core.demonstration import Demonstration
from bimanual_core.execution import Execution
from bimanual_core.hinges import hinge_angles
from bimanual_core.reference import NO_CONTACT
from bimanual_core.resting import assemblies, lowest_points, rotation_matrices

SETTLED_S, SETTLED_M, ON_TABLE_M = 0.1, 0.002, 0.005


def placement(demo: Demonstration) -> list[str]:
    """A line for each part. The axes are its mesh's, and headings turn from the cell's x axis towards its y axis."""
    lines, turns, angles = [], rotation_matrices(demo.object_quat[0]), hinge_angles(demo)[0]
    for k, (part, turn) in enumerate(zip(demo.objects, turns, strict=True)):
        if part.hinge:
            lines.append(f"{part.name}: at {np.degrees(angles[k]):.0f}° on its hinge to {part.hinge.parent}")
            continue
        x, y, _ = demo.object_pos[0, k] + turn @ (part.vertices.min(0) + part.vertices.max(0)) / 2
        up = int(np.abs(turn[2]).argmax())
        level = max((axis for axis in range(3) if axis != up), key=lambda axis: np.ptp(part.vertices[:, axis]))
        heading = round(np.degrees(np.arctan2(turn[1, level], turn[0, level])))
        lines.append(
            f"{part.name}: middle at x = {x:.3f} m, y = {y:.3f} m, with its {'xyz'[up]} axis "
            f"{'up' if turn[2, up] > 0 else 'down'} and its {'xyz'[level]} axis heading {heading}°"
        )
    return lines


def unreleased(execution: Execution) -> str | None:
    """Why opening the hands at the end of the verified run could drop or upset something."""
    demo, rollout = execution.reference.demonstration, execution.rollout
    last = slice(-1 - round(SETTLED_S / rollout.timestep), None)
    pos, quat = rollout.object_pos[last], rollout.object_quat[last]
    touched = {int(k) for hand in rollout.hands.values() for k in hand.contact[last].flat} - {NO_CONTACT}
    lowest = lowest_points(demo.objects, pos, quat)[-1]
    for parts in assemblies(demo):
        name = demo.objects[parts[0]].name
        if touched & set(parts):
            return f"{name} is still in a hand"
        if abs(lowest[parts].min() - execution.reference.table.height) > ON_TABLE_M:
            return f"{name} is not on the table"
        for k in parts:
            ends = demo.objects[k].vertices @ rotation_matrices(quat[[0, -1], k]).swapaxes(1, 2) + pos[[0, -1], k, None]
            if np.linalg.norm(ends[1] - ends[0], axis=1).max() > SETTLED_M:
                return f"{name} is still moving"
    return None
