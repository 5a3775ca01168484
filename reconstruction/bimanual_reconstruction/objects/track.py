"""An object's poses through time, and what repairs and smooths them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from bimanual_core.arrays import Bools, Floats
from bimanual_reconstruction.objects.body import Body, Pose

LONGEST_BURST_S = 0.2
SPIKE_M, SPIKE_RAD = 0.02, np.radians(15)
"""How far a frame must lie from the median of those around it."""


@dataclass(frozen=True, eq=False)
class Track:
    poses: Floats
    """(T, 4, 4) world_from_object. Where the object was not seen, a guess."""
    angles: Floats
    """(T, H)"""
    seen: Bools
    turn_seen: Bools
    """Where the images fixed its orientation too."""

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, row: int) -> Pose:
        return Pose(self.poses[row], self.angles[row])


def path_of(body: Body, track: Track) -> Floats:
    """(T, 6 + H) the sum of the steps so far. Rotations are unrolled, so that linear filters work on SO(3)."""
    steps = [body.step_between(track[max(row - 1, 0)], track[row]) for row in range(len(track))]
    return np.cumsum(steps, 0)


def corrected(body: Body, track: Track, steps: Floats) -> Track:
    poses = [body.stepped(track[row], step) for row, step in enumerate(steps)]
    return replace(
        track,
        poses=np.array([pose.world_from_object for pose in poses]),
        angles=np.array([pose.angles for pose in poses]),
    )


def repair_spikes(body: Body, track: Track, fps: float) -> Track:
    """Interpolates across short bursts that leave the path and come back: of position first, then of rotation."""
    longest = max(1, round(LONGEST_BURST_S * fps))
    for columns, limit in ((slice(3, 6), SPIKE_M), (slice(0, 3), SPIKE_RAD)):
        path = path_of(body, track)[:, columns]
        off = np.linalg.norm(path - ndimage.median_filter(path, (2 * longest + 1, 1), mode="nearest"), axis=1) > limit
        jumps = np.linalg.norm(np.diff(path, 2, axis=0, prepend=path[:1], append=path[-1:]), axis=1) > limit
        steps = np.zeros((len(track), 6 + len(body.hinged)))
        for (burst,) in ndimage.find_objects(ndimage.label(off)[0]):
            before, after = burst.start - 1, burst.stop
            # The turning point of a quick swing is off the median too, but nothing jumps there.
            if after - burst.start <= longest and before >= 0 and after < len(track) and jumps[before] and jumps[after]:
                across = body.step_between(track[before], track[after])
                for row in range(burst.start, after):
                    between = body.stepped(track[before], across * (row - before) / (after - before))
                    steps[row, columns] = body.step_between(track[row], between)[columns]
        track = corrected(body, track, steps)
    return track


def smooth(body: Body, track: Track, fps: float, noise_m: float, acceleration: float) -> Track:
    """The Kalman smoother of a constant-velocity model, in its least-squares form. Unseen frames measure nothing.

    `noise_m` and `acceleration` (m/s²) are standard deviations. Only their ratio counts, so rotations share it.
    """
    size = 6 + len(body.hinged)
    weights = np.where(track.seen, 1.0, 1e-6)[:, None, None] * np.eye(size)
    stiffness = np.full(size, (noise_m * fps**2 / acceleration) ** 2)
    zeros = np.zeros((len(track), size))
    return corrected(
        body, track, best_steps(weights, zeros, path_of(body, track), zeros, (0 * stiffness, 0 * stiffness, stiffness))
    )


def best_steps(
    hessians: Floats, gradients: Floats, path: Floats, offsets: Floats, weights: tuple[Floats, Floats, Floats]
) -> Floats:
    """The (T, N) steps that minimise each frame's quadratic cost, with three penalties that are weighted by column.

    They are on the correction (`offsets` so far, plus the step), on its rate, and on the path's acceleration.
    """
    count = len(path)
    system, pull = sparse.block_diag(list(hessians), "csr"), -gradients
    difference = sparse.eye(count, format="csr")
    for values, weight in zip((offsets, offsets, path), weights, strict=True):
        square = difference.T @ difference
        system, pull = system + sparse.kron(square, sparse.diags(weight)), pull - square @ values * weight
        difference = difference[1:] - difference[:-1]
    return np.asarray(spsolve(system.tocsc(), pull.ravel())).reshape(path.shape)
