"""The part of a report that tells the operator where to put the objects: words, and the table from above."""

from html import escape

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from bimanual.report import svg
from bimanual_core.execution import Execution
from bimanual_core.resting import rotation_matrices
from bimanual_core.setting_out import placement


def setting_out(execution: Execution) -> str:
    if not execution.staging or not execution.verified:
        return ""
    demo, table = execution.reference.demonstration, execution.reference.table
    corners = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * table.half_size
    top = corners @ Rotation.from_euler("z", table.yaw).as_matrix()[:2, :2].T + table.center
    outlines = []
    for part, pos, turn in zip(demo.objects, demo.object_pos[0], rotation_matrices(demo.object_quat[0]), strict=True):
        points = (part.vertices @ turn.T + pos)[:, :2]
        outlines.append(points[ConvexHull(points, qhull_options="QJ").vertices])
    lines = "".join(f"<li>{escape(line)}</li>" for line in placement(demo))
    legend = svg.legend([part.name for part in demo.objects])
    plan = svg.plan("The table from above, in the cell's frame (m)", top, outlines)
    return f"<h2>Where to put the objects</h2><ul>{lines}</ul>{legend}{plan}"
