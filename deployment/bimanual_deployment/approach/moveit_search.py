"""A way round things by MoveIt, where moveit_py is installed. Its model and configuration come from the cell."""

import json
import logging
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_core.cells import joint_limits, to_srdf, to_urdf
from bimanual_core.cells.urdf_export import GROUP
from bimanual_core.convex import convex_pieces
from bimanual_deployment.approach.backing import FINE_STRIDE_M
from bimanual_deployment.approach.room import GAP_M, Room
from bimanual_deployment.approach.shortcuts import shorten

PLANNING_S, TIMEOUT_S = 5.0, 30.0
STRAY_RAD = 1.5
"""How far a joint may go beyond its two ends. A UR's own range would invite whole turns."""

log = logging.getLogger(__name__)


def moveit_config(cell: Cell) -> dict[str, Any]:
    """MoveItPy's `config_dict`. It has no controllers, so MoveIt plans and can never move the robot."""
    checks = ("CheckStartStateBounds", "CheckStartStateCollision")
    return {
        "robot_description": to_urdf(cell),
        "robot_description_semantic": to_srdf(cell),
        "robot_description_planning": joint_limits(cell),
        "planning_pipelines": {"pipeline_names": ["ompl"]},
        "ompl": {
            "planning_plugins": ["ompl_interface/OMPLPlanner"],
            "request_adapters": [f"default_planning_request_adapters/{check}" for check in checks],
            GROUP: {"longest_valid_segment_fraction": 0.0004},
        },
        "plan_request_params": {"planning_pipeline": "ompl", "planning_time": PLANNING_S, "planning_attempts": 1},
    }


def search(room: Room, start: Floats, goal: Floats, floors: Floats) -> Floats | None:
    """Waypoints between two poses with the same fingers, or None where MoveIt is absent or finds no clear path."""
    if not (find_spec("moveit") and find_spec("moveit_msgs")):
        return None
    # MoveIt knows only touching and not touching, so each shape grows by half of the gap.
    cell, growth = room.cell, floors.min() / 2
    names = cell.arms.joint_names
    waypoints = _ask(
        {
            "config": moveit_config(_grown(cell, growth, room.span(start, goal, STRAY_RAD)[: len(names)])),
            "group": GROUP,
            "frame": cell.arms.link_names[0],
            "meshes": _object_meshes(room, growth),
            "start": dict(zip(cell.joint_names, start.tolist(), strict=True)),
            "goal": dict(zip(cell.joint_names, goal.tolist(), strict=True)),
        }
    )
    if waypoints is None:
        return None
    between = [np.r_[[angles[name] for name in names], start[len(names) :]] for angles in waypoints[1:-1]]
    path, floors = np.array([start, *between, goal]), np.full_like(floors, GAP_M)
    blocked = room.blocked_at(path, floors, FINE_STRIDE_M)
    if blocked is not None:
        log.warning("On MoveIt's path, %s. Searching with OMPL.", room.tightest(blocked, floors))
        return None
    return shorten(room, path, floors, FINE_STRIDE_M)


def _ask(request: dict[str, Any]) -> list[dict[str, float]] | None:
    """In a process of its own, since MoveItPy takes over the signal handlers and the ROS context of its process."""
    with TemporaryDirectory() as folder:
        answer = Path(folder, "path.json")
        command = [sys.executable, "-P", str(Path(__file__).with_name("moveit_worker.py")), str(answer)]
        # With discovery off, nothing that another node publishes can change its scene.
        environment = {**os.environ, "ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF", "ROS_STATIC_PEERS": "", "TMPDIR": folder}
        try:
            said = subprocess.run(
                command,
                input=json.dumps(request).encode(),
                capture_output=True,
                env=environment,
                timeout=TIMEOUT_S,
                check=False,
            ).stderr
        except subprocess.TimeoutExpired:
            said = b"no answer"
        if answer.exists():
            return list(json.loads(answer.read_text()))
    last_words = " ".join(said.decode(errors="replace").splitlines()[-3:])
    log.warning("MoveIt found no path (%s). Searching with OMPL.", last_words)
    return None


def _grown(cell: Cell, growth: float, joint_range: Floats) -> Cell:
    arms, table = cell.arms, cell.table
    top, thickness = table.height + growth, table.thickness + 2 * growth
    return replace(
        cell,
        arms=replace(arms, capsule_radius=arms.capsule_radius + growth, joint_range=joint_range),
        hands={side: replace(hand, capsule_radius=hand.capsule_radius + growth) for side, hand in cell.hands.items()},
        table=replace(table, half_size=table.half_size + growth, height=top, thickness=thickness),
        obstacles=tuple(replace(box, half_size=box.half_size + growth) for box in cell.obstacles),
    )


def _object_meshes(room: Room, growth: float) -> list[dict[str, Any]]:
    """The objects' convex pieces, grown, in the cell's frame."""
    ball, meshes = trimesh.creation.icosphere(2, growth).vertices, []
    for part in room.parts:
        body = room.data.body(part.name)
        for piece in convex_pieces(part.vertices, part.faces):
            placed = piece @ body.xmat.reshape(3, 3).T + body.xpos
            hull = trimesh.convex.convex_hull((placed[:, None] + ball).reshape(-1, 3))
            meshes.append({"vertices": hull.vertices.tolist(), "faces": hull.faces.tolist()})
    return meshes
