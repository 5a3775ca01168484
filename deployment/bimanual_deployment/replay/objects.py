"""Whether a run leaves its objects standing."""

import numpy as np

from bimanual_core.execution import Execution
from bimanual_core.reference import NO_CONTACT
from bimanual_core.resting import assemblies, lowest_points, rotation_matrices

SETTLED_S, SETTLED_M, ON_TABLE_M = 0.1, 0.002, 0.005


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
