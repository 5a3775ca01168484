"""A whole cell in one process, on an injected clock: the replay, a relay like ros2_control, guards and mocks."""

from functools import cache, partial

import numpy as np
from faulty_link import FaultyLink
from synthetic_run import TIMESTEP, waving

from bimanual_core.cells import load_cell
from bimanual_deployment import wire
from bimanual_deployment.guard import Guard
from bimanual_deployment.guard.limits import TIMEOUT_S
from bimanual_deployment.messages import RecorderStatus, decode_status, encode_status, signal_names
from bimanual_deployment.replay.conductor import Conductor
from bimanual_deployment.replay.track import TASK, Plan, Track

TICK = 0.002
cell_named = cache(load_cell)


class WatchedLink(FaultyLink):
    def __init__(self, device, cell, clock):
        super().__init__(device, cell, clock)
        self.times, self.sent, self.stops, self.opened = [], [], [], 0

    def send(self, target):
        super().send(target)
        self.times.append(self._clock())
        self.sent.append(target)

    def stop(self):
        self.stops.append(self._clock())


class Bench:
    def __init__(self, cell="ur5e-xhand", hardware="mock", recorder=None, timeout_s=TIMEOUT_S, **options):
        self.cell, self.hardware, self.ticks, self.recorder = cell_named(cell), hardware, 0, recorder
        self.names = self.cell.joint_names + signal_names(self.cell)
        self.conductor, self.timeout_s = Conductor(self.cell, hardware, timeout_s, **options), timeout_s
        self.devices = {device.name: device for device in self.cell.devices}
        self.links = {name: WatchedLink(d, self.cell, lambda: self.now) for name, d in self.devices.items()}
        self.readers = {name: wire.CommandReader(device) for name, device in self.devices.items()}
        self.guards, self.dead, self.statuses = {}, set(), []
        for name in self.devices:
            self.restart(name)
        self.writer, self.relayed, self.tamper = (
            wire.JointStateWriter(self.names),
            np.full(len(self.names), np.nan),
            None,
        )
        self.dead.add("replay")
        self.run(0.02)
        self.dead.clear()
        self.run(0.03)

    @property
    def now(self):
        return 1000 + self.ticks * TICK

    def restart(self, name):
        connect = partial(self._open, name)
        self.guards[name] = Guard(self.cell, self.devices[name], connect, self.hardware, self.now, self.timeout_s)
        self.dead.discard(name)

    def _open(self, name):
        self.links[name].opened += 1
        return self.links[name]

    def track(self, rows=None, name=TASK, blocked=False, speed=1.0):
        rows = waving(self.cell, 3) if rows is None else rows
        return Track(name, self.cell, rows, TIMESTEP, np.broadcast_to(blocked, rows.shape), speed)

    def start(self, *tracks):
        return self.conductor.start(Plan(tracks or [self.track()], False, "Lay the table.", "That is all."))

    def run(self, seconds):
        for _ in range(round(seconds / TICK)):
            self._tick()

    def until(self, condition, seconds=5):
        deadline = self.now + seconds
        while not condition():
            assert self.now < deadline, (self.conductor.phase, self.conductor.message)
            self._tick()

    def reach(self, phase, seconds=5):
        self.until(lambda: self.conductor.phase == phase, seconds)

    def _tick(self):
        self.ticks += 1
        if "replay" not in self.dead:
            self.conductor.tick(self.now)
            self.relayed = self.conductor.values.copy()
            if self.ticks % 5 == 0:
                self.statuses.append(self.conductor.status())
                self._tell(self.statuses[-1])
        message = None
        if "relay" not in self.dead:
            names, values = self.tamper(list(self.names), self.relayed.copy()) if self.tamper else (None, self.relayed)
            message = (wire.JointStateWriter(names) if names else self.writer).pack(0, values)
        for number, (name, guard) in enumerate(self.guards.items()):
            if name not in self.dead and (self.ticks + number) % round(guard.period_s / TICK) == 0:
                before = guard.fault
                guard.tick(self.now, message and self.readers[name].read(message))
                if (self.ticks + number) % 5 == 0 or guard.fault is not before:
                    self._tell(guard.status())
        if self.ticks % 10 == 0 and "recorder" not in self.dead:
            self._tell(self.recorder.status() if self.recorder else RecorderStatus(self.conductor.status().stream))

    def _tell(self, status):
        status = decode_status(encode_status(status))
        for name, node in {"replay": self.conductor, "recorder": self.recorder, **self.guards}.items():
            if node and name not in self.dead:
                node.hear(status, self.now)

    def arms(self):
        return [name for name, device in self.devices.items() if device.joint_names[0] in self.cell.arms.joint_names]

    def columns(self, name):
        return [self.cell.joint_names.index(joint) for joint in self.devices[name].joint_names]

    def acceleration_share(self, name):
        """The hardest that an arm was driven, standstill included, over its limit: second differences 10 ms apart."""
        sent = np.array(self.links[name].sent)
        sent = np.vstack([sent, np.tile(sent[-1], (10, 1))])
        acceleration = (sent[10:] - 2 * sent[5:-5] + sent[:-10]) / TIMESTEP**2
        return (np.abs(acceleration) / self.cell.arms.max_acceleration[self.columns(name)]).max()
