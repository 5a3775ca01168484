"""The MuJoCo scene of a Reference: floating hands, objects and the table, as one self-contained XML text."""

from xml.etree.ElementTree import Element

import numpy as np

from bimanual_core.reference import Reference
from bimanual_sim.mjcf import Draft, Scene, add, add_fingers, drive_fingers, palm_name

# The wrist drive stands in for an arm.
WRIST_KP, WRIST_KV, WRIST_ARMATURE_KG, WRIST_FORCE_N = 1500.0, 80.0, 0.5, 100.0
WRIST_TURN_KP, WRIST_TURN_KV, WRIST_TURN_ARMATURE, WRIST_TORQUE_NM = 25.0, 0.8, 0.003, 10.0


def build_scene(reference: Reference) -> Scene:
    """Coordinates and controls run hand by hand (wrist position, wrist quaternion, joints); objects follow."""
    draft = Draft(reference.table)
    for index, hand in enumerate(reference.models.values()):
        palm = add(draft.world, "body", name=palm_name(hand.side))
        _float(palm, draft.actuators, hand.side)
        drive_fingers(add_fingers(palm, hand, index), draft.actuators, hand)
    pose = np.hstack([np.r_[h.wrist_pos[0], h.wrist_quat[0], h.joints[0]] for h in reference.hands.values()])
    return draft.finish(pose, reference.demonstration)


def _float(palm: Element, actuators: Element, side: str) -> None:
    for letter, axis in zip("xyz", np.eye(3), strict=True):
        name = f"{side}/wrist_{letter}"
        add(palm, "joint", name=name, type="slide", axis=axis, armature=WRIST_ARMATURE_KG)
        limit = (-WRIST_FORCE_N, WRIST_FORCE_N)
        add(actuators, "position", name=name, joint=name, kp=WRIST_KP, kv=WRIST_KV, forcerange=limit)
    name = f"{side}/wrist_turn"
    add(palm, "joint", name=name, type="ball", armature=WRIST_TURN_ARMATURE)
    drive = {"kp": WRIST_TURN_KP, "kv": WRIST_TURN_KV}
    add(actuators, "orientation", name=name, joint=name, input="quat", forcerange=(0, WRIST_TORQUE_NM), **drive)
