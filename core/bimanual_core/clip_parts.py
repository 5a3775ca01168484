"""Builds a clip's parts, checking what meta.json states and filling in what it leaves out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.clip_meta import ObjectEntry
from bimanual_core.demonstration import Demonstration, Hinge, Part
from bimanual_core.despike import seen_poses
from bimanual_core.errors import InputError
from bimanual_core.hinges import relative_quat
from bimanual_core.mesh_file import load_mesh

DENSITY = 400.0
"""kg/m³, as in DONIC."""
MAX_DENSITY = 25_000.0
LEAST_MASS_KG = 0.005
GRAVITY = 9.81
HINGE_FRICTION = 1.2
"""Times the most torque that the part's own weight can give, so that a lid stays where it is left."""
LEAST_FRICTION_NM = 0.003
SPARE_RANGE_RAD = 0.3
HINGE_SLACK_M, HINGE_SLACK_RAD = 0.01, 0.15
"""How far capture error may take a part off its hinge or out of its range."""


def load_part(entry: ObjectEntry, meta_path: Path) -> Part:
    """A hinge with no stated range gets a whole turn, until `fit_range` has seen the motion."""
    mesh = load_mesh(meta_path.parent / entry.mesh)
    mass, center = _mass_properties(entry, mesh, meta_path)
    hinge = None
    if entry.hinge:
        axis = np.array(entry.hinge.axis) / np.linalg.norm(entry.hinge.axis)
        friction = entry.hinge.friction_nm
        if friction is None:
            weight_torque = mass * GRAVITY * float(np.linalg.norm(np.cross(axis, center)))
            friction = max(HINGE_FRICTION * weight_torque, LEAST_FRICTION_NM)
        hinge = Hinge(entry.hinge.parent, axis, entry.hinge.range or (-np.pi, np.pi), friction)
    return Part(entry.name, np.asarray(mesh.vertices), np.asarray(mesh.faces), mass, center, hinge)


def check_hinged_motion(demo: Demonstration, meta_path: Path) -> None:
    """Each hinged part must turn about its axis, in all but a few frames."""
    for k, (part, parent) in enumerate(zip(demo.objects, demo.parents, strict=True)):
        if not part.hinge:
            continue
        subject, pos, quat = f"the hinge of {part.name!r}", demo.object_pos, demo.object_quat
        seen = seen_poses(pos[:, k], quat[:, k]) & seen_poses(pos[:, parent], quat[:, parent])
        if not seen.any():
            raise InputError(meta_path, f"no frame has both parts of {subject}", "Give both poses in the same frames")
        apart = np.percentile(np.linalg.norm(pos[seen, k] - pos[seen, parent], axis=1), 90)
        if apart > HINGE_SLACK_M:
            cause = f"{subject} does not fit the motion: the two parts' origins are {apart:.3g} m apart"
            raise InputError(meta_path, cause, "Put both meshes' origins at one point on the hinge's axis")
        turned = relative_quat(quat[seen, parent], quat[seen, k])[:, 1:]
        askew = 2 * np.arcsin(min(np.percentile(np.linalg.norm(np.cross(turned, part.hinge.axis), axis=1), 90), 1))
        if askew > HINGE_SLACK_RAD:
            cause = f"{subject} does not fit the motion: the part turns {askew:.2f} rad off its axis"
            raise InputError(meta_path, cause, "Give the axis in the parent's mesh frame, and quaternions as wxyz")


def fit_range(part: Part, entry: ObjectEntry, angles: Floats, meta_path: Path) -> Part:
    """Checks a stated range against the cleaned angles, or else makes one that holds them and zero."""
    if not part.hinge or not entry.hinge:
        return part
    low, high = float(angles.min()), float(angles.max())
    if limits := entry.hinge.range:
        if low < limits[0] - HINGE_SLACK_RAD or high > limits[1] + HINGE_SLACK_RAD:
            cause = (
                f"the hinge of {part.name!r} turns from {low:.2f} to {high:.2f} rad, beyond its range {list(limits)}"
            )
            raise InputError(meta_path, cause, "Check the axis's sign, or widen the range or leave it out")
        return part
    limits = (min(low, 0.0), high + SPARE_RANGE_RAD) if high >= -low - 1e-3 else (low - SPARE_RANGE_RAD, max(high, 0.0))
    return replace(part, hinge=replace(part.hinge, range=limits))


def _mass_properties(entry: ObjectEntry, mesh: trimesh.Trimesh, meta_path: Path) -> tuple[float, Floats]:
    # Measured about the mesh's own middle, a small hole changes the volume little, wherever the origin is.
    middle = mesh.bounds.mean(0)
    shape = trimesh.Trimesh(mesh.vertices - middle, mesh.faces, process=False)
    hull = shape.convex_hull
    with np.errstate(all="ignore"):
        sound = 0 < shape.volume <= 1.001 * hull.volume and (np.abs(shape.center_mass) <= mesh.extents / 2).all()
    solid = shape if sound else hull
    mass = entry.mass_kg or max(DENSITY * float(solid.volume), LEAST_MASS_KG)
    if mass > max(MAX_DENSITY * hull.volume, 1.0):
        cause = f"mass_kg of {entry.name!r} is {mass:g}, which makes it denser than any metal"
        raise InputError(meta_path, cause, "Give it in kilograms, not grams")
    center = np.array(entry.center_of_mass or solid.center_mass + middle)
    if (np.abs(center - middle) > mesh.extents / 2 + 0.005).any():
        cause = f"center_of_mass of {entry.name!r} lies outside the box around its mesh"
        raise InputError(meta_path, cause, "Give it in metres in the mesh's frame, or leave it out")
    return mass, center
