"""From floating hands to a robot with arms: placement, inverse kinematics, clearances and the scene."""
