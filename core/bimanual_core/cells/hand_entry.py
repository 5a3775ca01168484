"""A hand's entry in a cell file: its model, its mount and its device."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Device, Driver
from bimanual_core.cells.frames import Z, frame, from_rpy, link_frames, moved, tidy, turn
from bimanual_core.cells.section import RADIANS, Section, Span
from bimanual_core.hand import HandModel
from bimanual_core.hands.description import BUILT_IN, load_hand

OWN_PYTHON = ""
"""The XHand worker's command when it runs in the driver's own interpreter."""
TRACKING_ERROR = Span(0.001, 3, "radians")
_COMMON = ("model", "driver", "mount", "address", "max_tracking_error")
_SIMULATED = ("stiffness_scale", "damping_scale")
_KEYS = {
    "wuji": ("cutoff_hz", *_SIMULATED),
    "xhand": ("kp", "ki", "kd", "torque_limit", "lag_s", "python", "damping_scale"),
    "none": ("lag_s", *_SIMULATED),
}
_DRIVERS: dict[str, Driver] = {"wuji": "wuji", "xhand": "xhand"}
_XHAND_KP, _XHAND_TORQUE = 225.0, 350.0
_LAG, _SCALE = Span(0.001, 0.25, "seconds"), Span(0.1, 10)
# Fingers are soft, and an object that is a little out of place holds one back.
_MAX_TRACKING_ERROR = 0.5
_TAPER = 0.7


@dataclass(frozen=True)
class FittedHand:
    """A hand on its adapter, in the flange's frame."""

    model: HandModel
    lag_s: float
    device: Device
    flange_from_palm: Floats
    adapter_radius: float
    adapter_mass: float

    @property
    def adapter_ends(self) -> Floats:
        """The capsule stops short of the palm, where it is still as wide as a wrist, so as not to bury the palm."""
        palm = self.flange_from_palm[:3, 3]
        length = max(float(np.linalg.norm(palm)), _TAPER * self.adapter_radius)
        return np.array([np.zeros(3), palm * (1 - _TAPER * self.adapter_radius / length)])

    def payload(self) -> tuple[float, Floats]:
        """The mass and the centre of mass of the adapter and the open hand."""
        frames = self.flange_from_palm @ link_frames(self.model, open_pose(self.model))
        centers = np.vstack([moved(frames, self.model.center_of_mass), self.flange_from_palm[:3, 3] / 2])
        masses = np.r_[self.model.mass, self.adapter_mass]
        return round(float(masses.sum()), 3), tidy(np.average(centers, axis=0, weights=masses).round(4))


def open_pose(hand: HandModel) -> Floats:
    return np.clip(np.zeros(len(hand.parent)), *hand.joint_range.T)


def read_hands(entries: Section) -> dict[str, FittedHand]:
    models = {
        side: load_hand(entries.section(side).name_or_path("model", BUILT_IN), side) for side in ("left", "right")
    }
    left, right = ({*model.link_names, *model.joint_names} for model in models.values())
    if left & right:
        models = {side: _prefixed(model, side) for side, model in models.items()}
    return {side: _read_hand(entries.section(side), model) for side, model in models.items()}


def _prefixed(hand: HandModel, side: str) -> HandModel:
    links, joints = (tuple(f"{side}_{name}" for name in names) for names in (hand.link_names, hand.joint_names))
    return replace(hand, link_names=links, joint_names=joints)


def _read_hand(entry: Section, hand: HandModel) -> FittedHand:
    driver = entry.choice("driver", _KEYS, entry.text("model") if entry.text("model") in BUILT_IN else "none")
    entry.only(*_COMMON, *_KEYS[driver])
    if driver != "none" and len(hand.parent) != (joints := len(load_hand(driver, hand.side).parent)):
        entry.refuse("driver", f"drives {joints} joints, and the hand has {len(hand.parent)}", "Set it to none")
    settings: dict[str, str | float] = {} if driver == "none" else {"side": hand.side}
    stiffness, damping = (entry.number(key, _SCALE, 1.0) for key in _SIMULATED)
    lag, strength = entry.number("lag_s", _LAG, 0.015), 1.0
    if driver == "wuji":
        settings["cutoff_hz"] = cutoff = entry.number("cutoff_hz", Span(0.5, 100, "hertz"), 10.0)
        lag = 1 / (2 * math.pi * cutoff)
    elif driver == "xhand":
        gains = {
            "kp": _whole(entry, "kp", Span(10, 2000), _XHAND_KP),
            "ki": _whole(entry, "ki", Span(0, 2000), 0.0),
            "kd": _whole(entry, "kd", Span(0, 32767), 0.0),
            "torque_limit": _whole(entry, "torque_limit", Span(10, 400), _XHAND_TORQUE),
        }
        settings |= {**gains, "lag_s": lag, "python": entry.text("python") if "python" in entry else OWN_PYTHON}
        # The vendor publishes no units. Its sample's values are taken to give the description's servo.
        stiffness, strength = gains["kp"] / _XHAND_KP, min(gains["torque_limit"] / _XHAND_TORQUE, 1.0)
    error = entry.number("max_tracking_error", TRACKING_ERROR, _MAX_TRACKING_ERROR)
    mount = entry.section("mount").only("adapter_length", "turn", "pos", "rpy", "adapter_radius", "adapter_mass_kg")
    return FittedHand(
        replace(
            hand, kp=tidy(hand.kp * stiffness), kv=tidy(hand.kv * damping), max_torque=tidy(hand.max_torque * strength)
        ),
        round(lag, 9),
        Device(f"{hand.side}_hand", _DRIVERS.get(driver), hand.joint_names, address(entry), settings, error, None),
        _flange_from_palm(mount, hand),
        mount.number("adapter_radius", Span(0.005, 0.2, "metres"), 0.0315),
        mount.number("adapter_mass_kg", Span(0, 5, "kilograms"), 0.1),
    )


def address(entry: Section) -> str | None:
    return entry.text("address").strip() if "address" in entry else None


def _whole(entry: Section, key: str, span: Span, default: float) -> float:
    if (value := entry.number(key, span, default)) % 1:
        entry.refuse(key, f"holds {value:g}, and the hand takes whole numbers", "Give it in the vendor's units")
    return value


def _flange_from_palm(mount: Section, hand: HandModel) -> Floats:
    """A measured pose replaces the length and the turn, which a file may have inherited."""
    if "pos" in mount or "rpy" in mount:
        return frame(mount.numbers("pos", 3, Span(-0.5, 0.5, "metres")), from_rpy(mount.numbers("rpy", 3, RADIANS)))
    points = moved(link_frames(hand, open_pose(hand))[hand.keypoint_link], hand.keypoint_offset)
    fingers = _nearest_axis(points[9] - points[0])
    across = points[5] - points[17] if hand.side == "right" else points[17] - points[5]
    facing = _nearest_axis(np.cross(across, fingers))
    rotation = turn(Z, mount.number("turn", RADIANS, 0.0)) @ np.array([facing, np.cross(fingers, facing), fingers])
    return frame(Z * mount.number("adapter_length", Span(0, 0.5, "metres"), 0.03), rotation)


def _nearest_axis(direction: Floats) -> Floats:
    """Makers align the palm frame with the hand's mounting face."""
    axis = np.abs(direction).argmax()
    return np.asarray(np.eye(3)[axis] * np.sign(direction[axis]))
