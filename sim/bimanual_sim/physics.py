"""MuJoCo's C library and one simulation's arrays, as compiled kernels see them."""

from pathlib import Path
from typing import NamedTuple

import llvmlite.binding
import mujoco
from numba import types

from bimanual_core.arrays import Floats

# Calls by symbol name, unlike calls through ctypes pointers, let Numba cache the kernels that make them.
_LIBRARY = next(p for p in Path(mujoco.__file__).parent.iterdir() if p.name.startswith(("libmujoco.", "mujoco.dll")))
llvmlite.binding.load_library_permanently(str(_LIBRARY))
mj_step1 = types.ExternalFunction("mj_step1", types.void(types.intp, types.intp))
mj_step2 = types.ExternalFunction("mj_step2", types.void(types.intp, types.intp))
mj_kinematics = types.ExternalFunction("mj_kinematics", types.void(types.intp, types.intp))
mj_com_pos = types.ExternalFunction("mj_comPos", types.void(types.intp, types.intp))


class World(NamedTuple):
    """The addresses of an MjModel and an MjData, and live views of the data. The caller keeps both alive."""

    model: int
    data: int
    qpos: Floats
    qvel: Floats
    qacc_warmstart: Floats
    act: Floats
    ctrl: Floats
    qfrc_bias: Floats
    qfrc_gravcomp: Floats
    xpos: Floats
    xquat: Floats
    xipos: Floats
    geom_xpos: Floats
    geom_xmat: Floats
    subtree_com: Floats
    cdof: Floats
    cvel: Floats
    sensordata: Floats


def view(model: mujoco.MjModel, data: mujoco.MjData) -> World:
    return World(model._address, data._address, *(getattr(data, name) for name in World._fields[2:]))
