"""Vectors and wxyz quaternions as tuples, which compiled kernels keep in registers."""

import math

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


@kernel
def vector(values: Floats, start: int) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@kernel
def quaternion(values: Floats, start: int) -> Quaternion:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel
def store(values: Floats, start: int, items: tuple[float, ...]) -> None:
    for i in range(len(items)):
        values[start + i] = items[i]


@kernel
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def add_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@kernel
def shorten(a: Vector, longest: float) -> Vector:
    length = norm(a)
    return scale(a, longest / length) if length > longest else a


@kernel
def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else min(value, high)


@kernel
def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation b, then a."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@kernel
def invert(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@kernel
def rotate(q: Quaternion, v: Vector) -> Vector:
    axis = q[1], q[2], q[3]
    twice = scale(cross(axis, v), 2.0)
    return add(add_scaled(v, twice, q[0]), cross(axis, twice))


@kernel
def from_rotvec(v: Vector) -> Quaternion:
    angle = norm(v)
    factor = math.sin(angle / 2) / angle if angle > 1e-9 else 0.5
    return math.cos(angle / 2), v[0] * factor, v[1] * factor, v[2] * factor


@kernel
def turn_between(start: Quaternion, end: Quaternion) -> Vector:
    """The shortest rotation vector, in the world frame, that takes one orientation to the other."""
    q = compose(end, invert(start))
    axis = q[1], q[2], q[3]
    sine = norm(axis)
    factor = 2 * math.atan2(sine, abs(q[0])) / sine if sine > 1e-9 else 2.0
    return scale(axis, factor if q[0] >= 0 else -factor)


@kernel
def closest_between_segments(a0: Vector, a1: Vector, b0: Vector, b1: Vector) -> tuple[Vector, Vector]:
    u, v, w = subtract(a1, a0), subtract(b1, b0), subtract(a0, b0)
    uu, uv, vv, uw, vw = dot(u, u) + 1e-12, dot(u, v), dot(v, v) + 1e-12, dot(u, w), dot(v, w)
    s = clamp((uv * vw - vv * uw) / (uu * vv - uv * uv), 0.0, 1.0)
    t = clamp((uv * s + vw) / vv, 0.0, 1.0)
    s = clamp((uv * t - uw) / uu, 0.0, 1.0)
    return add_scaled(a0, u, s), add_scaled(b0, v, t)
