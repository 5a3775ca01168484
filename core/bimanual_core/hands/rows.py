"""A Linkage as JSON rows, one for each link, joint and capsule: what the files of hands, arms and cells share."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.linkage import Linkage

DRIVE = ("max_torque", "max_speed", "kp", "kv", "armature")


def linkage_rows(linkage: Linkage, per_joint: Sequence[str] = ()) -> dict[str, Any]:
    """Plain JSON types, without loss. `per_joint` names further fields that hold one number for each joint."""
    links = linkage.link_names
    bodies = zip(links, linkage.mass, linkage.center_of_mass, linkage.inertia, strict=True)
    capsules = zip(linkage.capsule_link, linkage.capsule_ends, linkage.capsule_radius, strict=True)
    return {
        "links": [
            {"name": name, "mass": float(mass), "center_of_mass": center.tolist(), "inertia": inertia.tolist()}
            for name, mass, center, inertia in bodies
        ],
        "joints": [
            {
                "name": name,
                "parent": links[linkage.parent[j]],
                "pos": linkage.origin_pos[j].tolist(),
                "quat": linkage.origin_quat[j].tolist(),
                "axis": linkage.axis[j].tolist(),
                "range": linkage.joint_range[j].tolist(),
                **{key: float(getattr(linkage, key)[j]) for key in (*DRIVE, *per_joint)},
            }
            for j, name in enumerate(linkage.joint_names)
        ],
        "capsules": [
            {"link": links[link], "ends": ends.tolist(), "radius": float(radius)} for link, ends, radius in capsules
        ],
    }


def linkage_fields(content: Mapping[str, Any], per_joint: Sequence[str] = ()) -> dict[str, Any]:
    """The inverse of `linkage_rows`, as keyword arguments. Raises KeyError, TypeError or ValueError."""
    links, joints, capsules = content["links"], content["joints"], content["capsules"]
    names = tuple(link["name"] for link in links)
    parent = link_indices(joints, "parent", names)
    if not len(set(names)) == len(names) == len(joints) + 1 or (parent > np.arange(len(joints))).any():
        raise ValueError("links must be the root and then one for each joint, parents first")
    return {
        "name": content["name"],
        "link_names": names,
        "joint_names": tuple(joint["name"] for joint in joints),
        "parent": parent,
        "origin_pos": numbers(joints, "pos", 3),
        "origin_quat": numbers(joints, "quat", 4),
        "axis": numbers(joints, "axis", 3),
        "joint_range": numbers(joints, "range", 2),
        **{key: numbers(joints, key) for key in (*DRIVE, *per_joint)},
        "mass": numbers(links, "mass"),
        "center_of_mass": numbers(links, "center_of_mass", 3),
        "inertia": numbers(links, "inertia", 3, 3),
        "capsule_link": link_indices(capsules, "link", names),
        "capsule_ends": numbers(capsules, "ends", 2, 3),
        "capsule_radius": numbers(capsules, "radius"),
    }


def numbers(rows: Sequence[Any], key: str, *shape: int) -> Floats:
    values = np.array([row[key] for row in rows], dtype=float)
    if values.shape != (len(rows), *shape) or not np.isfinite(values).all():
        raise ValueError(f"every '{key}' must be finite and of shape {shape}")
    return values


def link_indices(rows: Sequence[Any], key: str, link_names: Sequence[str]) -> Ints:
    index = {name: i for i, name in enumerate(link_names)}
    return np.array([index[row[key]] for row in rows], dtype=np.int64)


def layout(value: object, row_depth: int, depth: int = 0) -> str:
    """JSON that is indented down to the rows, so that a change to one joint is one line of a diff."""
    if depth == row_depth or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        brackets = "{}"
        rows = [f"{json.dumps(key)}: {layout(item, row_depth, depth + 1)}" for key, item in value.items()]
    else:
        brackets, rows = "[]", [layout(item, row_depth, depth + 1) for item in value]
    indent = "\n" + " " * depth
    return brackets[0] + ",".join(f"{indent} {row}" for row in rows) + indent + brackets[1]
