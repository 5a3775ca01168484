"""A stand-in UR controller on loopback, for the real ur_rtde client: RTDE, the dashboard and the script port.

    with UrController(position=home) as arm:    # its own process, on a free 127.0.0.x
        link = open_link(replace(device, address=arm.address), cell)
        arm.set(slider=0.5)                     # any field of Knobs
        arm.get()["position"]                   # any field of Knobs or of Facts
        arm.drop()                              # closes every connection, and accepts new ones

As a program it prints its address, then answers each JSON object of changes on its input with all the fields.
It runs no URScript. It imitates the register handshake of ur_rtde's script, and a servo that lags by the lookahead.
"""

import contextlib
import json
import math
import random
import select
import socket
import struct
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field

RTDE, SCRIPT, DASHBOARD = 30004, 30003, 29999
STOPPED, PLAYING, PAUSED = 1, 2, 4
READY, DONE = 1, 2
ZERO_SENSOR, SERVO, SERVO_STOP, PAYLOAD, WATCHDOG, STOP_SCRIPT = 8, 11, 16, 17, 35, 255
SAFETY_BITS = {
    "normal": 1 << 0,
    "protective": 1 << 2 | 1 << 10,
    "safeguard": 1 << 4 | 1 << 10,
    "emergency": 1 << 6 | 1 << 7 | 1 << 10,
}
FORMATS = {"DOUBLE": "d", "VECTOR6D": "6d", "INT32": "i", "UINT32": "I"}
PERIOD_S = 0.002


@dataclass
class Knobs:
    position: list = field(default_factory=lambda: [0.0, -1.57, 1.57, -1.57, -1.57, 0.0])
    safety: str = "normal"
    """Or "protective", "emergency" or "safeguard". The last only pauses the program, which resumes after it."""
    slider: float = 1.0
    stuck: list = field(default_factory=list)
    """The indices of joints that do not move."""
    force: list = field(default_factory=lambda: [0.0, 0.0, 0.0])
    frozen: bool = False
    """No states are sent, while commands are still obeyed."""
    powered: bool = True
    remote: bool = True
    program: int = STOPPED


@dataclass
class Facts:
    uploads: int = 0
    connections: int = 0
    targets: int = 0
    target: list | None = None
    """None unless the arm is servoing."""
    servo: list | None = None
    """The last servoj's time, lookahead and gain."""
    payload: list | None = None
    watchdog_hz: float | None = None
    stopped_by: str | None = None
    servo_stops: int = 0


class Robot:
    def __init__(self):
        self.knobs, self.facts = Knobs(), Facts()
        self.inputs = {"input_int_register_0": 0}
        self.handshake, self.executing = 0, False
        self.clock = self.unfed_s = 0.0
        self.force_zero = [0.0, 0.0, 0.0]

    def start_program(self):
        self.facts.uploads += 1
        self.stop_program(None)
        if self.knobs.safety == "normal" and self.knobs.powered:
            self.knobs.program, self.handshake, self.facts.watchdog_hz = PLAYING, READY, None

    def stop_program(self, by):
        if self.knobs.program != STOPPED:
            self.facts.stopped_by = by
        self.knobs.program, self.facts.target = STOPPED, None

    def step(self, elapsed_s):
        knobs, facts = self.knobs, self.facts
        self.clock += elapsed_s
        if knobs.safety in ("protective", "emergency") or not knobs.powered or knobs.program == STOPPED:
            self.stop_program("safety")
            return
        knobs.program = PAUSED if knobs.safety == "safeguard" else PLAYING
        if knobs.program == PAUSED:
            return
        # A stall of this process is not the client's silence.
        self.unfed_s += min(elapsed_s, 2 * PERIOD_S)
        if facts.watchdog_hz and self.unfed_s > 1 / facts.watchdog_hz:
            self.stop_program("watchdog")
            return
        self.obey(self.inputs["input_int_register_0"])
        if facts.target:
            share, most = -math.expm1(-elapsed_s / facts.servo[1]), math.pi * knobs.slider * elapsed_s
            for joint in set(range(6)) - set(knobs.stuck):
                knobs.position[joint] += max(-most, min(most, share * (facts.target[joint] - knobs.position[joint])))

    def obey(self, command):
        facts = self.facts
        values = [self.inputs.get(f"input_double_register_{index}") for index in range(11)]
        if command == SERVO:
            facts.target, facts.servo, self.handshake = values[:6], values[8:], READY
        elif command == 0:
            self.executing, self.handshake = False, READY
        elif not self.executing:
            self.executing, self.handshake = True, DONE
            if command == SERVO_STOP:
                facts.target, facts.servo_stops = None, facts.servo_stops + 1
            elif command == PAYLOAD:
                facts.payload = values[:4]
            elif command == WATCHDOG:
                facts.watchdog_hz, self.unfed_s = values[0], 0.0
            elif command == ZERO_SENSOR:
                self.force_zero = list(self.knobs.force)
            elif command == STOP_SCRIPT:
                self.stop_program("script")
            else:
                raise NotImplementedError(f"command {command}")

    def outputs(self):
        knobs, playing = self.knobs, self.knobs.program == PLAYING
        force = [now - zero for now, zero in zip(knobs.force, self.force_zero, strict=True)]
        return {
            "timestamp": ("DOUBLE", [self.clock]),
            "actual_q": ("VECTOR6D", knobs.position),
            "actual_TCP_force": ("VECTOR6D", [*force, 0, 0, 0]),
            "speed_scaling": ("DOUBLE", [playing]),
            "target_speed_fraction": ("DOUBLE", [knobs.slider]),
            "robot_mode": ("INT32", [7 if knobs.powered else 3]),
            "runtime_state": ("UINT32", [knobs.program]),
            "robot_status_bits": ("UINT32", [knobs.powered | playing << 1]),
            "safety_status_bits": ("UINT32", [SAFETY_BITS[knobs.safety]]),
            "output_int_register_0": ("INT32", [self.handshake]),
            **SPARE_REGISTERS,
        }


SPARE_REGISTERS = {f"output_int_register_{index}": ("INT32", [0]) for index in (1, 2)} | {
    f"output_double_register_{index}": ("DOUBLE", [0]) for index in range(6)
}


class Client:
    def __init__(self, connection, port, robot):
        self.connection, self.port, self.robot = connection, port, robot
        self.received, self.recipes, self.wanted, self.started = b"", [], [], False
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        robot.facts.connections += 1
        if port == DASHBOARD:
            self.write(b"Connected: Universal Robots Dashboard Server\n")

    def write(self, data):
        with contextlib.suppress(OSError):
            self.connection.send(data, socket.MSG_DONTWAIT)

    def take(self, data):
        self.received += data
        if self.port == SCRIPT and self.received.endswith(b"\nend\n"):
            # The script is not valid until the client has filled in the registers' offsets.
            if b"reg_offset_int = # int register offset\n0" in self.received:
                self.robot.start_program()
            self.received = b""
        while self.port == DASHBOARD and b"\n" in self.received:
            line, self.received = self.received.split(b"\n", 1)
            self.write(self.dashboard(line.decode()).encode() + b"\n")
        while self.port == RTDE and len(self.received) >= max(3, size := int.from_bytes(self.received[:2])):
            packet, self.received = self.received[:size], self.received[size:]
            if (answer := self.rtde(chr(packet[2]), packet[3:])) is not None:
                self.write_packet(chr(packet[2]), answer)

    def write_packet(self, kind, body):
        self.write(struct.pack(">HB", len(body) + 3, ord(kind)) + body)

    def dashboard(self, line):
        if line == "stop":
            self.robot.stop_program("dashboard")
        return {
            "stop": "Stopped",
            "PolyscopeVersion": "URSoftware 5.15.0.126572",
            "get serial number": "20235500001",
            "is in remote control": json.dumps(self.robot.knobs.remote),
        }[line]

    def rtde(self, kind, body):
        if kind == "U":
            if body[0] > len(self.recipes):  # One of the client's threads sends while another reconnects.
                return None
            names, layout = self.recipes[body[0] - 1]
            self.robot.inputs.update(zip(names, struct.unpack(layout, body[1:]), strict=True))
            self.robot.unfed_s = 0.0
            self.robot.facts.targets += self.robot.inputs["input_int_register_0"] == SERVO
            return None
        if kind == "v":
            return struct.pack(">4I", 5, 15, 0, 126572)
        if kind == "O":
            self.wanted, outputs = body[8:].decode().strip(",").split(","), self.robot.outputs()
            return b"\1" + ",".join(outputs.get(name, ["NOT_FOUND"])[0] for name in self.wanted).encode()
        if kind == "I":
            names = body.decode().strip(",").split(",")
            types = ["INT32" if "_int_" in name else "DOUBLE" if "_double_" in name else "VECTOR6D" for name in names]
            self.recipes.append((names, ">" + "".join(FORMATS[each] for each in types)))
            return bytes([len(self.recipes)]) + ",".join(types).encode()
        self.started = {"V": self.started, "S": True, "P": False}[kind]
        return b"\1"

    def publish(self, outputs):
        fields = [outputs[name] for name in self.wanted]
        self.write_packet("U", b"\1" + b"".join(struct.pack(">" + FORMATS[kind], *values) for kind, values in fields))


def listen():
    """The ports are fixed, so each arm needs an address of its own."""
    for last in random.sample(range(2, 255), 253):
        with contextlib.suppress(OSError), contextlib.ExitStack() as bound:
            address = f"127.0.0.{last}"
            servers = {bound.enter_context(socket.create_server((address, p))): p for p in (RTDE, SCRIPT, DASHBOARD)}
            bound.pop_all()
            return address, servers
    raise OSError("the UR ports are taken on every loopback address")


def main():
    address, servers = listen()
    print(address, flush=True)
    robot, clients, stepped = Robot(), {}, time.monotonic()
    due = stepped
    while True:
        for ready in select.select([*clients, *servers, sys.stdin], [], [], max(0, due - time.monotonic()))[0]:
            if ready is sys.stdin:
                if not (line := sys.stdin.readline()):
                    return
                changes = json.loads(line)
                for connection, client in list(clients.items()):
                    if changes.get("drop") == "all" or (changes.get("drop") == "control" and client.recipes):
                        clients.pop(connection).connection.close()
                vars(robot.knobs).update(changes)
                print(json.dumps(asdict(robot.knobs) | asdict(robot.facts)), flush=True)
            elif ready in servers:
                connection = ready.accept()[0]
                clients[connection] = Client(connection, servers[ready], robot)
            else:
                data = b""
                with contextlib.suppress(ConnectionError):
                    data = ready.recv(1 << 20)
                if data:
                    clients[ready].take(data)
                else:
                    clients.pop(ready).connection.close()
        if (now := time.monotonic()) >= due:
            robot.step(now - stepped)
            stepped, due = now, max(due + PERIOD_S, now + PERIOD_S / 2)
            outputs = robot.outputs()
            for client in clients.values():
                if client.started and not robot.knobs.frozen:
                    client.publish(outputs)


class UrController:
    def __init__(self, **knobs):
        self.process = subprocess.Popen(
            [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self.address = self.process.stdout.readline().strip()
        self.set(**knobs)

    def set(self, **knobs):
        Knobs(**knobs)  # Refuses a misspelt name.
        return self._ask(knobs)

    def get(self):
        return self._ask({})

    def drop(self, which="all"):
        """With "control", only the connection that carries commands."""
        return self._ask({"drop": which})

    def _ask(self, changes):
        print(json.dumps(changes, default=list), file=self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


if __name__ == "__main__":
    main()
