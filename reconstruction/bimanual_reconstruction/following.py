"""One object's passes over a recording: for its mesh, where there is no scan, and for its poses."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.demonstration import Part
from bimanual_core.errors import InputError
from bimanual_core.mesh_file import save_mesh
from bimanual_core.recording import Recording
from bimanual_reconstruction.exchange import Models
from bimanual_reconstruction.objects.body import Body, Pose, lighter, load_scan
from bimanual_reconstruction.objects.omitted import with_omitted_parts
from bimanual_reconstruction.objects.registration import LEAST_OVERLAP, register
from bimanual_reconstruction.objects.rivals import Rivals
from bimanual_reconstruction.objects.track import Track
from bimanual_reconstruction.objects.tracker import Tracker
from bimanual_reconstruction.objects.voting import VotingTracker
from bimanual_reconstruction.raster import hand_capsules
from bimanual_reconstruction.roles import DepthSource, Report
from bimanual_reconstruction.shape.building import Sculptor
from bimanual_reconstruction.shape.carving import FACES
from bimanual_reconstruction.shape.scale import fused_cloud, metric_scale
from bimanual_reconstruction.subjects import Subject, resized
from bimanual_reconstruction.views import View, pixels_of, read_views

WIDEST_PX = 320
"""Images are shrunk until the object is about this wide. More pixels cost time and add nothing."""


@dataclass(frozen=True, eq=False)
class Follower:
    recording: Recording
    subject: Subject
    number: int
    start: int
    masked: list[View]
    """Of row `start`, at full size."""
    hands: Floats
    """(T, H, 21, 3)"""
    depth: DepthSource
    models: Models | None
    report: Report

    @cached_property
    def scale(self) -> float:
        widths = [np.ptp(pixels_of(view.mask), axis=0).max() for view in self.masked if view.mask is not None]
        return float(min(1.0, WIDEST_PX / np.median(widths)))

    @cached_property
    def _first(self) -> list[View]:
        return resized(self.masked, self.scale)

    def register(self, body: Body) -> list[Pose]:
        """The scan's likeliest first poses. Parts of it that the first masks left out are added to them."""
        capsules = hand_capsules(self.hands[self.start])
        poses, overlap = register(body, self._first, capsules)
        if fuller := with_omitted_parts(body, poses, self._first, capsules):
            self._first[:] = fuller
            poses, overlap = register(body, fuller, capsules)
        if overlap < LEAST_OVERLAP:
            cause = f"its mesh is not what the cameras see there: at best their outlines overlap by {overlap:.0%}"
            raise InputError(self.subject.label, cause, "Check that the mesh is this object's, and in metres")
        return poses

    def follow(self, body: Body, poses: list[Pose], *, voting: bool) -> Track:
        """The track from whichever first pose the take bears out."""
        rivals = Rivals(poses)
        track = self.track(body, poses[0], "tracking", voting=voting, watch=rivals.judge)
        return track if rivals.best is poses[0] else self.track(body, rivals.best, "tracking", voting=voting)

    def build(self) -> tuple[Floats, Ints, Pose]:
        """A mesh carved from the views, and its first pose."""
        assert self.recording.rig
        floor, capsules = 0.0 if self.recording.rig.on_table else -np.inf, hand_capsules(self.hands[self.start])
        sculptor = Sculptor(self.start, self._first, capsules, None, floor)
        pose = Pose(sculptor.world_from_object, np.zeros(0))
        if rough := sculptor.mesh():
            aimed = Tracker(Body([as_part(*rough)]), pose, self._first, capsules).aim.corrected(self._first)
            sculptor = Sculptor(self.start, aimed, capsules, self.depth, floor)
            pose = Pose(sculptor.world_from_object, np.zeros(0))
        if rough := sculptor.mesh():
            self.track(Body([as_part(*rough)]), pose, "carving", watch=sculptor.offer)
        if not (mesh := sculptor.mesh()):
            cause = "the views' outlines of it leave no solid above the table"
            raise InputError(self.subject.label, cause, "Check the box and the calibration, or give a scan with --mesh")
        return *mesh, pose

    def scale_generated(self, vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
        """A model's mesh, at the size that the first frame's depth gives it."""
        views = [view for view in self._first if view.mask is not None]
        points = fused_cloud(
            self.depth(
                self.start, views, [np.where(np.asarray(view.mask), 1, np.inf).astype(np.float32) for view in views]
            )
        )
        if len(points) < 100:
            cause = f"its generated mesh has no scale, because there is no depth on it in frame {self.start}"
            raise InputError(
                self.subject.label, cause, "Run the depth model too, or give the mesh in metres with --mesh"
            )
        return lighter(vertices * metric_scale(vertices, faces, points), faces, 4 * FACES)

    def track(
        self,
        body: Body,
        pose: Pose,
        stage: str,
        *,
        voting: bool = False,
        watch: Callable[[int, Tracker, float], bool | None] | None = None,
    ) -> Track:
        """`watch` is shown each row, the tracker and its quality, and ends the pass by returning True."""
        count, proposals = len(self.recording.times), self.models.poses(self.number) if self.models else None
        kind = VotingTracker if voting or proposals is not None else Tracker
        tracker = kind(body, pose, self._first, hand_capsules(self.hands[self.start]))
        poses, angles = np.tile(pose.world_from_object, (count, 1, 1)), np.tile(pose.angles, (count, 1))
        track = Track(poses, angles, np.zeros(count, bool), np.zeros(count, bool))
        rows = range(self.start, count)
        for row, views in zip(rows, read_views(self.recording, rows, self.scale), strict=True):
            self.report(f"{stage} object {self.number}", row / count)
            if isinstance(tracker, VotingTracker) and proposals is not None:
                tracker.proposals = proposals[row]
            sighting = tracker.update(
                self.models.with_masks(self.number, row, views) if self.models else views,
                hand_capsules(self.hands[row]),
                self.hands[[max(row - 1, self.start), row]],
            )
            track.poses[row], track.angles[row] = sighting.world_from_object, sighting.angles
            track.seen[row], track.turn_seen[row] = sighting.seen, sighting.turn_seen
            if watch and watch(row, tracker, sighting.quality):
                break
        return track


def as_part(vertices: Floats, faces: Ints) -> Part:
    """With the mass and the checks that a clip's mesh gets."""
    with tempfile.TemporaryDirectory() as folder:
        save_mesh(vertices, faces, path := Path(folder, "built.ply"))
        return load_scan(path)[0]
