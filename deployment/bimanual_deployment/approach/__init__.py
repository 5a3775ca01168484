"""Collision-free moves of a whole cell: to the first pose of a run, and home from its last."""

from bimanual_deployment.approach.moves import plan_move, plan_retreat
from bimanual_deployment.approach.room import NoPathError

__all__ = ["NoPathError", "plan_move", "plan_retreat"]
