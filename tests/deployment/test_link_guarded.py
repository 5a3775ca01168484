"""The RB-Y1, Wuji and XHand links on their stand-ins, each behind its guard in a replay. Other devices are mocks."""

import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from types import ModuleType

import numpy as np
import pytest
import test_link_rby1 as rby1
import test_link_wuji as wuji
import test_link_xhand as xhand
from replay_bench import TICK, Bench, cell_named
from stand_ins import wuji_hand
from stand_ins.sdks import bench_files
from synthetic_run import TIMESTEP

from bimanual_deployment.drivers import open_link
from bimanual_deployment.replay.refusals import Refusal

PATIENCE_S = 10
"""For every timeout: the stand-ins keep real time, and test_guard_faults.py has the times."""


class Body:
    cell, name, joints, reach, fault = "rby1-wuji", "body", rby1.BODY, 0.02, "emergency stop"

    def __init__(self, home, folder, monkeypatch):
        monkeypatch.setenv("BENCH", str(folder))
        monkeypatch.setattr(sys, "path", [str(rby1.SDKS), *sys.path])
        monkeypatch.setitem(sys.modules, "rby1_sdk", ModuleType("rby1_sdk"))
        self.files = bench_files.Bench(folder, **rby1.NORMAL | {"body": home.tolist(), "grace_s": PATIENCE_S})

    def placed(self, device):
        return replace(device, address="127.0.0.1:0")

    def target(self):
        return next((call["position"] for call in self.files.calls("send_command")[::-1]), None)

    def holds(self):
        calls = [call["call"] for call in self.files.calls() if call["call"] in ("send_command", "cancel")]
        return calls[-1] == "cancel"

    def fail(self, failing):
        self.files.set(button="Pressed" if failing else "Released", body=self.target())


class Wuji:
    cell, name, joints, reach, fault = "ur5e-wuji", "left_hand", wuji.JOINTS, 0.1, "reports error 0x4"

    def __init__(self, home, folder, monkeypatch):
        hand = cell_named(self.cell).hands["left"]
        self.hand = wuji_hand.Bench("LQ01", 1, [hand.joint_range[hand.joint_names.index(j)] for j in self.joints])
        self.hand.position = home.reshape(5, 4)
        monkeypatch.setattr(wuji_hand, "bench", self.hand)
        monkeypatch.setitem(sys.modules, "wujihandpy._core", wuji_hand)
        monkeypatch.setitem(sys.modules, "wujihandpy", None)

    def placed(self, device):
        return replace(device, address="LQ01")

    def target(self):
        return self.hand.target.ravel()

    def holds(self):
        return self.hand.enabled

    def fail(self, failing):
        self.hand.error_code[1, 2] = 4 * failing


class XHand:
    cell, name, joints, reach, fault = "ur5e-xhand", "right_hand", xhand.JOINTS, 0.1, "joint 4 reports error 7"

    def __init__(self, home, folder, monkeypatch):
        self.files = xhand.HandBench(folder, position=home.tolist(), **xhand.NORMAL)

    def placed(self, device):
        python = self.files.device().settings["python"]
        return replace(device, address="/dev/stand-in", settings={**device.settings, "python": python})

    def target(self):
        return next((call["position"] for call in self.files.calls("send_command")[::-1]), None)

    def holds(self):
        return {mode for call in self.files.calls("send_command") for mode in call["mode"]} == {3}

    def fail(self, failing):
        self.files.set(joint_4={"jonitboard_err": 7 * failing}, position=self.target())


class LiveBench(Bench):
    def __init__(self, stand_in, stack):
        self.stand_in, self.stack, self.opened = stand_in, stack, 0
        super().__init__(stand_in.cell, timeout_s=PATIENCE_S)
        self.guard, self.order = self.guards[stand_in.name], [self.names.index(j) for j in stand_in.joints]

    @property
    def now(self):
        return time.monotonic()

    def _open(self, name):
        if name != self.stand_in.name:
            return super()._open(name)
        self.opened += 1
        link = open_link(self.stand_in.placed(self.devices[name]), self.cell)
        self.stack.callback(link.close)
        return link

    def _tick(self):
        time.sleep(TICK)
        super()._tick()

    def wait(self, condition):
        self.until(condition, PATIENCE_S)

    def move(self, seconds):
        """Each joint goes its own distance, towards the middle of its range. Returns the goal in the SDK's order."""
        self.wait(lambda: self.conductor.unready() is None)
        here, middle = self.conductor.standing()[0], self.cell.of_joints("joint_range").mean(1)
        goal, share = here.copy(), (1 - np.cos(np.linspace(0, np.pi, round(seconds / TIMESTEP)))) / 2
        goal[self.order] += (
            self.stand_in.reach * np.linspace(0.5, 1, len(self.order)) * np.copysign(1, middle - here)[self.order]
        )
        self.start(self.track(here + share[:, None] * (goal - here)))
        self.wait(lambda: self.conductor.status().task_s > 0.15 and self.conductor.phase == "task")
        return goal[self.order]

    def sdk_order(self, angles):
        return np.array(angles)[[self.devices[self.stand_in.name].joint_names.index(j) for j in self.stand_in.joints]]

    def steady(self):
        before = np.array(self.stand_in.target())
        self.run(0.05)
        return np.allclose(self.stand_in.target(), before, 0, 1e-6)

    def check_latched(self, remove_cause):
        """Every device stops and holds, and neither the cause's end nor a reset moves one."""
        self.wait(lambda: self.conductor.fault and all(g.fault and g.state == "idle" for g in self.guards.values()))
        self.wait(self.stand_in.holds)
        self.wait(self.steady)
        held, counts = np.array(self.stand_in.target()), [len(link.sent) for link in self.links.values()]
        # A worker that has seen a fault drops the targets that were on their way.
        np.testing.assert_allclose(held, self.sdk_order(self.guard.status().sent), atol=self.stand_in.reach / 10)
        remove_cause()
        self.run(0.05)
        with pytest.raises(Refusal, match="fault is latched"):
            self.start()
        assert self.opened == 1
        self.conductor.reset()
        self.wait(lambda: not self.guard.fault)
        self.run(0.05)
        np.testing.assert_allclose(self.stand_in.target(), held, atol=2e-5)
        assert self.stand_in.holds()
        assert [len(link.sent) for link in self.links.values()] == counts


@pytest.mark.parametrize("kind", [Body, Wuji, XHand])
def test_a_guarded_link_stops_for_any_fault_holds_latches_and_moves_again_only_when_started(
    kind, tmp_path, monkeypatch
):
    cell = cell_named(kind.cell)
    stand_in = kind(cell.home[[cell.joint_names.index(name) for name in kind.joints]], tmp_path, monkeypatch)
    with ExitStack() as stack:
        bench = LiveBench(stand_in, stack)
        other = bench.links["left_hand" if kind is XHand else "right_hand"]
        goal = bench.move(5)
        other.trouble = "unplugged"
        bench.check_latched(lambda: setattr(other, "trouble", None))
        assert np.abs(stand_in.target() - goal).min() > kind.reach / 10

        bench.move(5)
        stand_in.fail(True)
        bench.wait(lambda: bench.conductor.fault)
        assert (bench.conductor.fault.source, bench.conductor.fault.kind) == (kind.name, "device fault")
        assert kind.fault in bench.conductor.fault.detail
        bench.check_latched(lambda: stand_in.fail(False))
        assert bench.opened == 2

        goal = bench.move(0.2)
        bench.wait(lambda: bench.conductor.outcome)
        assert bench.conductor.outcome == "completed"
        sent = bench.sdk_order(bench.guard.status().sent)
        np.testing.assert_allclose(sent, goal, atol=kind.reach / 10)  # An arm eases back after a late tick.
        bench.wait(lambda: np.allclose(stand_in.target(), sent, atol=1e-5))
        bench.wait(lambda: np.allclose(bench.sdk_order(bench.guard.status().measured), sent, atol=1e-5))
