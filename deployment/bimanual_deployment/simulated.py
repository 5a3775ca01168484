"""The MuJoCo robot: one physics, and a link to it for each device."""

import mujoco
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell, Device
from bimanual_core.demonstration import Demonstration
from bimanual_deployment.drivers.contract import Reading
from bimanual_sim.arms.scene import cell_scene

_AWAY_M = 100.0


class SimulatedRobot:
    """It keeps its own time, which moves only in `step`."""

    def __init__(self, cell: Cell, demo: Demonstration, now: float) -> None:
        scene = cell_scene(cell, demo)
        self.cell, self.model, self.now = cell, scene.model, now
        self.data, self.timestep = mujoco.MjData(self.model), float(self.model.opt.timestep)
        self._bodies = [self.model.body(part.name).id for part in demo.objects]
        self._qpos0, self._cleared = scene.qpos0, False
        of_objects = np.isin(self.model.jnt_bodyid, self._bodies)
        widths = np.diff(self.model.jnt_qposadr, append=self.model.nq)
        self._object_qpos, self._object_dofs = np.repeat(of_objects, widths), of_objects[self.model.dof_jntid]
        self._roots = self.model.jnt_qposadr[of_objects & (self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)]
        self.data.qpos[:] = scene.qpos0
        for name, angle in zip(cell.joint_names, cell.home, strict=True):
            actuator = self.model.actuator(name)
            self.data.ctrl[actuator.id] = angle
            if actuator.actadr[0] >= 0:
                self.data.act[actuator.actadr[0]] = angle
        mujoco.mj_forward(self.model, self.data)

    def lay_table(self, cleared: bool) -> None:
        """The operator's job: the objects go to their first poses, or away."""
        self.data.qpos[self._object_qpos], self.data.qvel[self._object_dofs] = self._qpos0[self._object_qpos], 0
        self.data.qpos[self._roots] += _AWAY_M * cleared
        self._cleared = cleared

    def step(self) -> None:
        if self._cleared:
            self.lay_table(cleared=True)
        mujoco.mj_step(self.model, self.data)
        mujoco.mj_rnePostConstraint(self.model, self.data)
        self.now += self.timestep

    def object_poses(self) -> tuple[Floats, Floats]:
        return self.data.xpos[self._bodies], self.data.xquat[self._bodies]


class SimulatedLink:
    def __init__(self, device: Device, robot: SimulatedRobot) -> None:
        model, cell = robot.model, robot.cell
        self._robot, self.period_s = robot, robot.timestep
        self._qpos = [model.joint(name).qposadr[0] for name in device.joint_names]
        self._actuators = [model.actuator(name).id for name in device.joint_names]
        wrists = [cell.arms.joint_names[mount.link - 1] for mount in cell.arms.mounts.values()]
        beyond = [[model.joint(name).bodyid[0]] for name in wrists if name in device.joint_names]
        for body in range(model.nbody):
            for bodies in beyond:
                if model.body_parentid[body] in bodies:
                    bodies.append(body)
        self._beyond_wrists = beyond

    def read(self) -> Reading:
        data = self._robot.data
        forces = [np.linalg.norm(data.cfrc_ext[bodies, 3:].sum(0)) for bodies in self._beyond_wrists]
        fault = "the simulation diverged" if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number else None
        return Reading(data.qpos[self._qpos], self._robot.now, float(max(forces, default=0)), fault=fault)

    def send(self, target: Floats) -> None:
        self._robot.data.ctrl[self._actuators] = target

    def stop(self) -> None:
        pass

    def close(self) -> None:
        pass
