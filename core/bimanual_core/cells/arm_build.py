"""Turns a URDF and an arm map, a short TOML file, into an arm's description file."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.atomic import staged_file
from bimanual_core.cell import Mount
from bimanual_core.cells.arm import ArmModel, arm_text
from bimanual_core.cells.arm_urdf import ArmUrdf, read_arm_urdf
from bimanual_core.cells.close_pairs import close_pairs
from bimanual_core.cells.enclose import enclose
from bimanual_core.cells.frames import X, Y, tidy, to_quat, turn
from bimanual_core.cells.section import Section, Span, nearest
from bimanual_core.demonstration import SIDES
from bimanual_core.errors import InputError
from bimanual_core.hands.build import tidied
from bimanual_core.reading import check_file, parsing

_KEYS = "name notes urdf meshes shapes base flange flange_axis remove lag_s sway joints capsules never_touch"
_JOINT_KEYS = {"kp": Span(1, 1e7), "armature": Span(0, 100), "max_acceleration": Span(0.01, 1000, "rad/s²")}
_KP_PER_TORQUE, _ARMATURE_PER_TORQUE, _ACCELERATION, _LAG_S, _CAPSULES = 140.0, 0.007, 10.0, 0.03, 2
_QUARTER = np.pi / 2
_OUTWARDS = {
    "z": np.eye(3),
    "-z": turn(X, np.pi),
    "x": turn(Y, _QUARTER),
    "-x": turn(Y, -_QUARTER),
    "y": turn(X, -_QUARTER),
    "-y": turn(X, _QUARTER),
}
_LINK_SIZE_M = (0.005, 3.0)


def add_arm(map_file: str | Path, output: str | Path, root: str | Path | None = None) -> Path:
    """Write the description of the arm in an arm map. Paths that are not beside the map are relative to `root`."""
    map_file, output = Path(map_file), Path(output)
    check_file(map_file, 1)
    with parsing(map_file, "TOML"):
        spec = Section(tomllib.loads(map_file.read_text(encoding="utf-8-sig")), map_file).only(*_KEYS.split())

    def find(key: str) -> Path:
        return spec.path(key) if root is None or spec.path(key).exists() else Path(root) / spec.text(key)

    if output.resolve() in (map_file.resolve(), find("urdf").resolve()):
        raise InputError(output, "the description would replace its own source", "Choose another output file")
    if isinstance(spec.content.get("flange"), dict):
        flanges = {side: spec.section("flange").only(*SIDES).text(side) for side in SIDES}
    else:
        flanges = {"tool": spec.text("flange")}
    meshes = find("meshes") if "meshes" in spec else None
    urdf = read_arm_urdf(find("urdf"), spec.text("base"), list(flanges.values()), spec.texts("remove"), meshes)
    notes = spec.text("notes") if "notes" in spec else ""
    arm = _skeleton(urdf, spec, flanges)
    never_touch = _link_pairs(spec.section("never_touch"), arm.link_names)
    arm = tidied(_with_capsules(arm, urdf, spec))
    with staged_file(output) as file:
        file.write(arm_text(replace(arm, close_pairs=close_pairs(arm, never_touch)), notes).encode())
    return output


def _link_pairs(table: Section, links: Sequence[str]) -> list[set[int]]:
    pairs = [(first, second) for first in table.only(*links) for second in table.texts(first)]
    for first, second in pairs:
        if second not in links:
            table.refuse(first, f"names {second!r:.60}, which is not a link of the arm", nearest(second, links))
    return [{links.index(first), links.index(second)} for first, second in pairs]


def _skeleton(urdf: ArmUrdf, spec: Section, flanges: dict[str, str]) -> ArmModel:
    fields = urdf.tree.skeleton()
    names, torque = fields["joint_names"], fields["max_torque"]
    for name, (low, high), effort, speed in zip(names, fields["joint_range"], torque, fields["max_speed"], strict=True):
        if not (-13 < low < high < 13 and effort > 0 and 0 < speed < 50):
            cause = f"joint '{name}' has the range {low:g} to {high:g}, effort {effort:g} and velocity {speed:g}"
            raise InputError(urdf.tree.path, cause, "Give its limits in radians, N·m and rad/s")
    stated = Section({name: urdf.acceleration(j) for j, name in enumerate(names)}, urdf.tree.path, "acceleration")
    servo = {
        "kp": _KP_PER_TORQUE * torque,
        "armature": tidy(_ARMATURE_PER_TORQUE * torque),
        "max_acceleration": np.array([stated.number(n, _JOINT_KEYS["max_acceleration"], _ACCELERATION) for n in names]),
    }
    joints = spec.section("joints")
    for pattern, matches in _matches(joints, names):
        values = joints.section(pattern).only(*_JOINT_KEYS)
        for key in values:
            servo[key][matches] = values.number(key, _JOINT_KEYS[key])
    outwards = _OUTWARDS[spec.choice("flange_axis", _OUTWARDS, "z")]
    parts = {name: urdf.tree.parts[link] for name, link in flanges.items()}
    return ArmModel(
        **fields,
        **servo,
        name=spec.text("name", spec.file.stem),
        kv=servo["kp"] * spec.number("lag_s", Span(0.005, 0.5, "seconds"), _LAG_S),
        capsule_link=np.empty(0, np.int64),
        capsule_ends=np.empty((0, 2, 3)),
        capsule_radius=np.empty(0),
        close_pairs=np.empty((0, 2), np.int64),
        flanges={
            name: Mount(part.link, tidy(part.link_from_part[:3, 3]), to_quat(part.link_from_part[:3, :3] @ outwards))
            for name, part in parts.items()
        },
    )


def _with_capsules(arm: ArmModel, urdf: ArmUrdf, spec: Section) -> ArmModel:
    counts, wanted = np.full(len(arm.link_names), _CAPSULES), spec.section("capsules")
    for pattern, matches in _matches(wanted, arm.link_names):
        counts[matches] = round(wanted.number(pattern, Span(1, 8)))
    swaying = spec.section("sway").only(*(name for name in urdf.hinges if name not in arm.joint_names))
    sway = {name: swaying.number(name, Span(0, 0.8, "radians")) for name in swaying}
    kind = spec.choice("shapes", ("collision", "visual"), "collision")
    shapes = {link: shape for link in range(len(counts)) if (shape := urdf.shape(link, kind, sway)) is not None}
    if not any(shapes):
        raise InputError(urdf.tree.path, "no moving link has a shape", "Give the links collision or visual shapes")
    for link, shape in shapes.items():
        name, size = arm.link_names[link], shape.extents.max()
        if not _LINK_SIZE_M[0] < size < _LINK_SIZE_M[1]:
            raise InputError(urdf.tree.path, f"link '{name}' is {size:.3g} m long", "Scale its shape to metres")
        if link and arm.mass[link] <= 0:
            raise InputError(urdf.tree.path, f"link '{name}' has no mass", "Give it an <inertial>")
    fits: dict[int, Floats] = {link: enclose(shape, counts[link]) for link, shape in shapes.items()}
    capsules = np.vstack(list(fits.values()))
    return replace(
        arm,
        capsule_link=np.repeat(list(fits), [len(fit) for fit in fits.values()]),
        capsule_ends=tidy(capsules[:, :6].reshape(-1, 2, 3)),
        capsule_radius=capsules[:, 6],
    )


def _matches(table: Section, names: Sequence[str]) -> Iterator[tuple[str, list[bool]]]:
    for pattern in table:
        matches = [fnmatchcase(name, pattern) for name in names]
        if not any(matches):
            table.refuse(pattern, "matches nothing that moves a hand", nearest(pattern, names))
        yield pattern, matches
