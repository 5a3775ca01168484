"""An arm's entry in a cell file: its model, its place, its limits and its device."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Device, Driver
from bimanual_core.cells.arm import BUILT_IN_ARMS, ArmModel, load_arm
from bimanual_core.cells.frames import frame, from_quat, from_rpy, tidy, to_quat
from bimanual_core.cells.hand_entry import TRACKING_ERROR, FittedHand, address
from bimanual_core.cells.section import METRES, RADIANS, Section, Span
from bimanual_core.cells.yaml_file import read_yaml

_LIMITS = ("speed_scale", "acceleration_scale", "max_speed", "max_acceleration", "joint_range")
_COMMON = ("model", "driver", "base", "home", "address", "max_tracking_error", *_LIMITS)
_KEYS = {
    "ur": ("kinematics", "lookahead_s", "gain", "payload_kg", "payload_center", "max_force_n"),
    "rby1": ("lag_s", "max_force_n"),
    "none": ("lag_s",),
}
_DRIVERS: dict[str, Driver] = {"ur": "ur", "rby1": "rby1"}
_BUILT_IN_DRIVER = {"ur5e": "ur", "rby1": "rby1"}
_DRIVEN = {"ur": (6, 1), "rby1": (20, 2)}
"""The joints and flanges that each driver expects."""
_UR_LINKS = ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3")
# A factory calibration moves a joint by a millimetre or so. Much more is another model's file.
_CALIBRATION_M, _CALIBRATION_RAD = 0.005, 0.03


@dataclass(frozen=True)
class PlacedArm:
    """With the cell's names, kinematics and limits. Its flanges are named by side."""

    model: ArmModel
    world_from_base: Floats
    home: Floats
    device: Device


def read_arm(entry: Section, slot: str, hands: Mapping[str, FittedHand]) -> PlacedArm:
    """`slot` is "left", "right" or "body"."""
    arm = load_arm(entry.name_or_path("model", BUILT_IN_ARMS))
    driver = entry.choice("driver", _KEYS, _BUILT_IN_DRIVER.get(entry.text("model"), "none"))
    entry.only(*_COMMON, *_KEYS[driver])
    if set(arm.flanges) != ({"left", "right"} if slot == "body" else {"tool"}):
        remedy = "Put single arms under arms.left and arms.right, and a robot with two under arms.body"
        entry.refuse("model", f"carries {len(arm.flanges)} of the two hands", remedy)
    if driver != "none" and (len(arm.parent), len(arm.flanges)) != _DRIVEN[driver]:
        entry.refuse("driver", f"cannot drive the {len(arm.parent)} joints of '{arm.name}'", "Set it to none")
    arm = _limited(_calibrated(arm, entry) if "kinematics" in entry else arm, entry)
    lag, settings = _servo(entry, driver, arm, hands.get(slot))
    arm = replace(arm, kv=tidy(arm.kp * lag))
    if slot != "body":
        links, joints = (tuple(f"{slot}_{name}" for name in names) for names in (arm.link_names, arm.joint_names))
        arm = replace(arm, link_names=links, joint_names=joints, flanges={slot: arm.flanges["tool"]})
    home = tidy(entry.numbers("home", len(arm.parent), RADIANS))
    for name, angle, (low, high) in zip(arm.joint_names, home, arm.joint_range, strict=True):
        if not low <= angle <= high:
            entry.refuse("home", f"puts {name} at {angle:g}, outside {low:g} to {high:g}", "Give it in radians")
    device = Device(
        "body" if slot == "body" else f"{slot}_arm",
        _DRIVERS.get(driver),
        arm.joint_names,
        address(entry),
        settings,
        entry.number("max_tracking_error", TRACKING_ERROR, 0.05),
        None if driver == "none" else entry.number("max_force_n", Span(1, 500, "newtons"), 60.0),
    )
    base = entry.section("base").only("pos", "rpy")
    rotation = from_rpy(base.numbers("rpy", 3, RADIANS, np.zeros(3)))
    return PlacedArm(arm, frame(base.numbers("pos", 3, METRES), rotation), home, device)


def _servo(
    entry: Section, driver: str, arm: ArmModel, hand: FittedHand | None
) -> tuple[float, dict[str, float | tuple[float, ...]]]:
    """The lag, and the device's settings."""
    if driver != "ur" or hand is None:
        lag = entry.number("lag_s", Span(0.005, 0.5, "seconds"), round(float(arm.kv[0] / arm.kp[0]), 6))
        return lag, {"lag_s": lag} if driver == "rby1" else {}
    lag = entry.number("lookahead_s", Span(0.03, 0.2, "seconds"), 0.03)
    mass, center = hand.payload()
    return lag, {
        "lookahead_s": lag,
        "gain": entry.number("gain", Span(100, 2000), 2000.0),
        "payload_kg": entry.number("payload_kg", Span(0, 35, "kilograms"), mass),
        "payload_center": tuple(entry.numbers("payload_center", 3, Span(-0.6, 0.6, "metres"), center).tolist()),
    }


def _calibrated(arm: ArmModel, entry: Section) -> ArmModel:
    """With the joint origins that ur_calibration read from one robot."""
    if isinstance(entry.content["kinematics"], dict):
        origins = entry.section("kinematics")
    else:
        origins = Section(read_yaml(entry.path("kinematics")), entry.path("kinematics"))
    origins = (origins.section("kinematics") if "kinematics" in origins else origins).only(*_UR_LINKS, "hash")
    pos, quat = np.empty((6, 3)), np.empty((6, 4))
    for j, link in enumerate(_UR_LINKS):
        origin = origins.section(link).only("x", "y", "z", "roll", "pitch", "yaw")
        pos[j] = [origin.number(key, METRES) for key in "xyz"]
        rotation = from_rpy(np.array([origin.number(key, RADIANS) for key in ("roll", "pitch", "yaw")]))
        quat[j], shift = to_quat(rotation), np.linalg.norm(pos[j] - arm.origin_pos[j])
        angle = np.arccos(np.clip((np.trace(rotation.T @ from_quat(arm.origin_quat[j])) - 1) / 2, -1, 1))
        if shift > _CALIBRATION_M or angle > _CALIBRATION_RAD:
            cause = f"is {1000 * shift:.1f} mm and {np.degrees(angle):.1f} degrees from the {arm.name}'s nominal joint"
            origins.refuse(link, cause, "Use the file that ur_calibration wrote for this robot")
    return replace(arm, origin_pos=tidy(pos), origin_quat=quat)


def _limited(arm: ArmModel, entry: Section) -> ArmModel:
    """A cell can only lower the description's limits."""

    def lowered(own: Floats, quantity: str, unit: str) -> Floats:
        key, span = f"max_{quantity}", Span(0.01, round(float(own.max()), 2) + 0.01, unit)
        listed = isinstance(entry.content.get(key), list)
        cap = entry.numbers(key, len(own), span) if listed else entry.number(key, span, own.max())
        return tidy(np.minimum(own * entry.number(f"{quantity}_scale", Span(0.01, 1), 1.0), cap))

    ranges, narrowed = arm.joint_range.copy(), entry.section("joint_range").only(*arm.joint_names)
    for name in narrowed:
        j = arm.joint_names.index(name)
        ranges[j] = tidy(np.clip(narrowed.numbers(name, 2, RADIANS), *ranges[j]))
        if ranges[j, 0] >= ranges[j, 1]:
            narrowed.refuse(name, "leaves the joint no range", "Give the lower end first, within the joint's own range")
    speed, acceleration = (
        lowered(arm.max_speed, "speed", "rad/s"),
        lowered(arm.max_acceleration, "acceleration", "rad/s²"),
    )
    return replace(arm, joint_range=ranges, max_speed=speed, max_acceleration=acceleration)
