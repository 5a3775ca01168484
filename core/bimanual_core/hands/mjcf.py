"""Takes a hand's dynamics from its maker's MJCF, which holds what a URDF cannot: gains and armature."""

from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel


def with_mjcf_dynamics(hand: HandModel, path: Path) -> HandModel:
    """The hand with the masses, inertias, ranges, torque limits, servo gains and armature of the MJCF."""
    remedy = "Name an MJCF with the URDF's links and joints and a position servo on each, or leave `mjcf` out"
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
        bodies = [model.body(name).id for name in hand.link_names]
        joints = [model.joint(name).id for name in hand.joint_names]
    except (KeyError, ValueError) as error:
        raise InputError(path, f"does not match the URDF ({error})", remedy) from error
    same_turn = np.abs(np.sum(model.body_quat[bodies[1:]] * hand.origin_quat, axis=1)) > 0.9999
    same_place = np.allclose(model.body_pos[bodies[1:]], hand.origin_pos, atol=1e-4)
    if not (same_turn.all() and same_place and np.allclose(model.jnt_axis[joints], hand.axis, atol=1e-3)):
        raise InputError(path, "its link frames or joint axes differ from the URDF's", remedy)
    servo_of = {
        int(model.actuator_trnid[a, 0]): a
        for a in range(model.nactuator)
        if model.actuator_trntype[a] == mujoco.mjtTrn.mjTRN_JOINT and model.actuator_biasprm[a, 1] < 0
    }
    if undriven := [name for name, joint in zip(hand.joint_names, joints, strict=True) if joint not in servo_of]:
        raise InputError(path, f"joint '{undriven[0]}' has no position servo", remedy)
    servos = [servo_of[joint] for joint in joints]
    axes = Rotation.from_quat(model.body_iquat[bodies], scalar_first=True).as_matrix()
    return replace(
        hand,
        joint_range=np.where(model.jnt_limited[joints, None], model.jnt_range[joints], hand.joint_range),
        max_torque=np.where(model.jnt_actfrclimited[joints], model.jnt_actfrcrange[joints, 1], hand.max_torque),
        kp=-model.actuator_biasprm[servos, 1],
        kv=-model.actuator_biasprm[servos, 2],
        armature=model.dof_armature[model.jnt_dofadr[joints]],
        mass=model.body_mass[bodies],
        center_of_mass=model.body_ipos[bodies],
        inertia=axes * model.body_inertia[bodies][:, None] @ axes.swapaxes(1, 2),
    )
