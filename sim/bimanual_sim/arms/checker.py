"""Clearances of whole-cell poses among objects that stay where they are."""

from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_core.demonstration import Demonstration
from bimanual_core.distance_field import distance_fields
from bimanual_sim.arms.clearance import ARM_GAP_M, Gauge, role_gaps
from bimanual_sim.arms.scene import cell_scene, driven_joints

HORIZON_M = 0.02
"""More room than this to spare is reported as this much."""


class Checker:
    """Arms must keep ARM_GAP_M from everything, and hands `hand_margin` from each other, the table and objects."""

    def __init__(
        self,
        cell: Cell,
        demo: Demonstration | None = None,
        object_pos: Floats | None = None,
        object_quat: Floats | None = None,
        *,
        hand_margin: float = 0.002,
    ) -> None:
        if demo and object_pos is not None and object_quat is not None:
            demo = replace(demo, object_pos=object_pos[None], object_quat=object_quat[None])
        scene, parts = cell_scene(cell, demo), demo.objects if demo else ()
        self._gauge = Gauge(scene.model, cell, parts, distance_fields(parts))
        self._qpos, self._joints = scene.qpos0.copy(), driven_joints(scene.model, cell)
        self._gaps = role_gaps(ARM_GAP_M, hand_margin, hand_margin, hand_margin)

    def slack(self, pose: Floats) -> float:
        """Metres to spare, or a negative shortfall, for angles in the order of `cell.joint_names`."""
        return float(self.slacks(pose[None])[0])

    def slacks(self, poses: Floats) -> Floats:
        return self._gauge.measure(self._coordinates(poses), self._gaps, HORIZON_M)[0]

    def tightest(self, pose: Floats) -> str:
        """Names the pair with the least to spare."""
        pair = self._gauge.measure(self._coordinates(pose[None]), self._gaps, 1.0)[1][0]
        return " and ".join(self._gauge.names(pair))

    def _coordinates(self, poses: Floats) -> Floats:
        qpos = np.tile(self._qpos, (len(poses), 1))
        qpos[:, : len(self._joints)] = poses[:, self._joints]
        return qpos
