"""The replay node: the operator's services on one thread, and the 500 Hz stream of targets on another."""

import gc
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from msgspec.structs import replace
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from bimanual_bringup import graph
from bimanual_bringup.settings import COMMANDS, PERIOD_S, STATUS_PERIOD_S, TARGETS, Settings
from bimanual_bringup.trackers import Trackers
from bimanual_core.arrays import Floats
from bimanual_core.errors import BimanualError
from bimanual_deployment import wire
from bimanual_deployment.messages import RECORDER, REPLAY, ReplayStatus, Status, signal_names
from bimanual_deployment.pacing import Pacer
from bimanual_deployment.replay.conductor import Conductor
from bimanual_deployment.replay.programme import Programme
from bimanual_deployment.replay.track import Plan

REPEAT_S, SIMULATOR_TIMEOUT_S = 0.05, 10.0


class Replay:
    def __init__(self, node: Node, settings: Settings) -> None:
        cell, self._log, self._lock = settings.robot, node.get_logger(), threading.Lock()
        self._programme = Programme(settings.run, settings.execution, cell, settings.hardware, settings.allow_fragile)
        self._trackers = Trackers(node, settings)
        self._conductor = conductor = Conductor(cell, settings.hardware, settings.timeout, [self._trackers.check])
        self._pacer = Pacer(PERIOD_S)
        self._joint_state = wire.JointStateWriter(cell.joint_names + signal_names(cell)) if settings.direct else None
        kind, topic = (JointState, COMMANDS) if settings.direct else (Float64MultiArray, TARGETS)
        self._targets = node.create_publisher(kind, topic, 1)
        self._others = [*(device.name for device in cell.devices), RECORDER]
        planners = {
            "start": self._checked_replay,
            "rehearse": self._programme.rehearsal,
            "home": self._programme.homing,
        }
        requests = (conductor.go, conductor.pause, conductor.resume, conductor.stop, conductor.reset)
        services = {name: partial(self._start, planner) for name, planner in planners.items()}
        services |= {each.__name__: partial(self._locked, each) for each in requests}
        self._services = {
            name: node.create_service(Trigger, f"~/{name}", partial(self._answer, action))
            for name, action in services.items()
        }
        if settings.autostart:
            self._autostart = node.create_timer(0.5, self._start_when_ready)

    def status(self) -> ReplayStatus:
        with self._lock:
            return replace(self._conductor.status(), load=self._pacer.load)

    def run(self, node: Node, done: Callable[[], bool]) -> None:
        with closing(graph.StatusExchange(node, REPLAY, self._others, self.status, -PERIOD_S / 2)) as exchange:
            exchange.start()
            while not done():
                self._pacer.wait()
                self._step(exchange.heard(), time.monotonic)

    def run_with_simulation(self, node: Node, done: Callable[[], bool]) -> None:
        """Once for each of the simulated robot's steps, on its clock. An answer is repeated in case it was lost."""
        outbox, inboxes = graph.StatusOutbox(node, REPLAY), [graph.StatusInbox(node, name) for name in self._others]
        now = stepped_at = answered_at = 0.0
        while not done():
            time.sleep(PERIOD_S)
            statuses, wall = graph.drain(inboxes), time.monotonic()
            with self._lock:
                for status in statuses:
                    self._conductor.hear(status, now)
                if (reached := self._conductor.roster.clock or 0.0) > now:
                    now, stepped_at = reached, wall
                elif not now or wall - answered_at < REPEAT_S:
                    continue
                elif wall - stepped_at > SIMULATOR_TIMEOUT_S:
                    self._conductor.trip(now, "dead node", "the simulated robot has gone silent")
            self._step([], partial(float, now))
            outbox.tell(self.status())
            answered_at = wall

    def wind_down(self) -> bool:
        """Asks for a smooth stop. True once nothing moves."""
        self._locked(self._conductor.stop)
        return self._conductor.phase in ("idle", "fault")

    def _step(self, statuses: list[Status], clock: Callable[[], float]) -> None:
        with self._lock:
            now = clock()
            for status in statuses:
                self._conductor.hear(status, now)
            self._conductor.tick(now)
        values, writer = self._conductor.values, self._joint_state
        self._targets.publish(writer.pack(time.time_ns(), values) if writer else wire.pack_array(values))

    def _locked(self, request: Callable[[], str]) -> str:
        with self._lock:
            return request()

    def _checked_replay(self, held: Floats, measured: Floats) -> Plan:
        note, plan = self._trackers.connect(), self._programme.replay(held, measured)
        return plan._replace(instructions=f"{plan.instructions}\n{note}".rstrip())

    def _start(self, planner: Callable[[Floats, Floats], Plan]) -> str:
        with self._lock:
            standing = self._conductor.standing()
        # Planning takes seconds, and must not starve the drivers of a core.
        policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        try:
            plan = planner(*standing)
            gc.collect()
        finally:
            os.sched_setscheduler(0, policy, priority)
        time.sleep(5 * STATUS_PERIOD_S)  # For the other thread, which planning has held up, to hear the guards again.
        self._refuse_early_goes()
        return self._locked(partial(self._conductor.start, plan))

    def _refuse_early_goes(self) -> None:
        """One that has waited behind the planner would start a motion whose instructions nobody has read yet."""
        go = self._services["go"]
        while (header := go.handle.service_take_request(Trigger.Request)[1]) is not None:
            go.send_response(Trigger.Response(message="It came before the plan was ready. Call go again"), header)

    def _start_when_ready(self) -> None:
        with self._lock:
            reason = self._conductor.unready()
        if reason and not self._conductor.fault:
            self._log.info(f"Waiting: {reason}", throttle_duration_sec=5)
            return
        self._autostart.cancel()
        self._answer(partial(self._start, self._checked_replay), Trigger.Request(), Trigger.Response())

    def _answer(self, action: Callable[[], str], _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            response.message, response.success = action(), True
        except BimanualError as error:
            response.message = str(error)
            self._log.warning(response.message)
        return response


def replay(node: Node, settings: Settings, quitting: threading.Event) -> None:
    player, executor = Replay(node, settings), SingleThreadedExecutor()
    executor.add_node(node)
    if settings.hardware != "sim":
        graph.keep_time(node)
    services = threading.Thread(target=executor.spin)
    services.start()
    simulated = settings.hardware == "sim"

    def done() -> bool:
        # The same Ctrl-C ends a simulation, which would never finish the stop.
        return not services.is_alive() or (quitting.is_set() and (simulated or player.wind_down()))

    try:
        (player.run_with_simulation if simulated else player.run)(node, done)
    finally:
        executor.shutdown()
        services.join()


def main() -> None:
    graph.run("replay", replay)


if __name__ == "__main__":
    main()
