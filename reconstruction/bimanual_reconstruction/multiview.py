"""From calibrated views to a Demonstration: masks, hands, each object's mesh and track, refinement, export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bimanual_core.arrays import Bools, Floats
from bimanual_core.cameras import rig_to_dict
from bimanual_core.demonstration import Demonstration
from bimanual_core.errors import InputError
from bimanual_core.recording import Recording
from bimanual_reconstruction.exchange import Models
from bimanual_reconstruction.export import assemble
from bimanual_reconstruction.following import Follower, as_part
from bimanual_reconstruction.measuring import Measurer
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.objects.track import LONGEST_BURST_S, Track, repair_spikes, smooth
from bimanual_reconstruction.roles import HandSource, Report, Segmenter
from bimanual_reconstruction.shape.stereo import Stereo
from bimanual_reconstruction.stages import Arrays, cached, code_digest, digest, files_digest
from bimanual_reconstruction.subjects import Subject, find_subject, first_row
from bimanual_reconstruction.views import View, read_views


@dataclass(frozen=True)
class Preset:
    hands: str
    voting: bool
    """Each view proposes a pose, instead of one fit to all."""
    refine: bool
    """ICP and the joint refinement run on stereo depth. With a model's depth they always do."""
    noise_m: float
    acceleration: float
    """Standard deviations for the smoother, in m and m/s²."""


PRESETS = {"default": Preset("default", False, False, 0.0005, 1.0), "donic": Preset("paper", True, True, 0.002, 3.0)}
_MASK_CODE = ("masks/*.py", "subjects.py", "views.py")
_OBJECT_CODE = ("objects/*.py", "shape/*.py", "following.py", "raster.py", "exchange.py")


@dataclass(frozen=True, eq=False)
class Reconstruction:
    demo: Demonstration
    world_from_rig: Floats
    hands: Mapping[str, tuple[Floats, Bools]]
    """Keypoints in the rig's frame, and in which frames they were seen."""
    objects: Sequence[tuple[Body, Track]]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Pipeline:
    recording: Recording
    source_key: str
    """Changes whenever the recording's files do."""
    segment: Segmenter
    segmenter_key: str
    find_hands: HandSource
    hands_key: str
    preset: Preset
    models: Models | None
    report: Report

    def run(self, name: str, subjects: Sequence[Subject]) -> Reconstruction:
        rig = self.recording.rig
        assert rig
        source = digest(self.source_key, rig_to_dict(rig), self.recording.numbers)
        added = files_digest(self.models.folder) if self.models else None
        start = first_row(self.recording, subjects)
        (views,) = read_views(self.recording, [start])
        # Masks come first: a box on nothing is the likeliest mistake, and the quickest to find.
        masked = [self._masks(number, subject, start, views, source) for number, subject in enumerate(subjects)]
        hands = self._hands(source)
        keypoints = np.stack([np.where(seen[:, None, None], points, np.nan) for points, seen in hands.values()], 1)
        depth = self.models.depth if self.models and self.models.has_depth else Stereo()
        objects, notes, key = [], [], digest(source, added, keypoints, code_digest(*_OBJECT_CODE, *_MASK_CODE))
        for number, (subject, first) in enumerate(zip(subjects, masked, strict=True)):
            follower = Follower(
                self.recording, subject, number, start, first, keypoints, depth, self.models, self.report
            )
            objects.append(self._object(follower, digest(key, number, [view.mask for view in first])))
            if blind := [view.camera.name for view in first if view.mask is None]:
                notes.append(f"object {number} was not found in the first frame of camera {', '.join(blind)}")
            track = objects[-1][1]
            if (guessed := (track.seen & ~track.turn_seen).sum() / self.recording.fps) > LONGEST_BURST_S:
                notes.append(
                    f"object {number}'s turn could not be seen for {guessed:.1f} s, where it follows the hand that"
                    " holds it, if any. Marks on its surface would show it"
                )
        if self.preset.refine or not isinstance(depth, Stereo):
            key = digest(
                key, code_digest("measuring.py"), [(body.vertices(track[0]), track.poses) for body, track in objects]
            )
            measurer = Measurer(
                self.recording, {side: points for side, (points, _) in hands.items()}, objects, depth, key, self.report
            )
            refined, tracks = measurer.refine()
            hands = {side: (refined[side], seen) for side, (_, seen) in hands.items()}
            objects = [
                (body, track) if subject.scan else _scaled(body, track, scale)
                for subject, (body, _), (track, scale) in zip(subjects, objects, tracks, strict=True)
            ]
        demo, world_from_rig = assemble(
            name, self.recording.fps, {side: points for side, (points, _) in hands.items()}, objects, rig
        )
        if not rig.on_table:
            notes.append("the calibration has no table frame, so up is estimated from the cameras and the first object")
        return Reconstruction(demo, world_from_rig, hands, objects, tuple(notes))

    def _masks(self, number: int, subject: Subject, start: int, views: list[View], source: str) -> list[View]:
        if self.models and self.models.has_masks(number):
            views = [
                view if np.any(view.mask) else replace(view, mask=None)
                for view in self.models.with_masks(number, start, views)
            ]
            if sum(view.mask is not None for view in views) < 2:
                cause = f"under two cameras have a mask in frame {start}"
                raise InputError(self.models.folder / "masks" / str(number), cause, "Run the mask model again")
            return views

        def find() -> Arrays:
            self.report(f"finding object {number}", None)
            found = find_subject(subject, self.recording, views, self.segment)
            return {str(view.index): view.mask for view in found if view.mask is not None}

        masks = cached(
            "masks",
            digest(source, start, subject.box, subject.camera, self.segmenter_key, code_digest(*_MASK_CODE)),
            find,
        )
        return [replace(view, mask=masks.get(str(view.index))) for view in views]

    def _hands(self, source: str) -> dict[str, tuple[Floats, Bools]]:
        def find() -> Arrays:
            found = self.find_hands(self.recording, self.report)
            return {f"{side}_{k}": array for side, pair in found.items() for k, array in enumerate(pair)}

        saved = cached("hands", digest(source, self.hands_key), find)
        hands = {
            side: (saved[f"{side}_0"], saved[f"{side}_1"])
            for side in ("left", "right")
            if np.any(saved.get(f"{side}_1", False))
        }
        if not hands:
            raise InputError(
                self.recording.path, "no hand is seen in it", "Record bare hands, where three cameras see them"
            )
        return hands

    def _object(self, follower: Follower, key: str) -> tuple[Body, Track]:
        def make_mesh() -> Arrays:
            if generated := self.models.mesh(follower.number) if self.models else None:
                vertices, faces = follower.scale_generated(*generated)
                pose = follower.register(Body([as_part(vertices, faces)]))[0]
            else:
                vertices, faces, pose = follower.build()
            return {"vertices": vertices, "faces": faces, "pose": pose.world_from_object}

        def follow() -> Arrays:
            return vars(follower.follow(body, [pose] if pose else follower.register(body), voting=self.preset.voting))

        parts, pose = follower.subject.scan, None
        if parts is None:
            mesh = cached("mesh", key, make_mesh)
            parts, pose = (as_part(mesh["vertices"], mesh["faces"]),), Pose(mesh["pose"], np.zeros(0))
        body, fps = Body(parts), self.recording.fps
        shape = [(part.vertices, part.faces) for part in parts], body.parents, body.axes, body.limits
        track = Track(**cached("track", digest(key, shape, self.preset.voting), follow))
        return body, smooth(body, repair_spikes(body, track, fps), fps, self.preset.noise_m, self.preset.acceleration)


def _scaled(body: Body, track: Track, scale: float) -> tuple[Body, Track]:
    """The mesh is scaled about its own origin, and the poses shifted so that its middle stays where it was."""
    poses = track.poses.copy()
    poses[:, :3, 3] += poses[:, :3, :3] @ body.center * (1 - scale)
    return Body([as_part(body.parts[0].vertices * scale, body.parts[0].faces)]), replace(track, poses=poses)
