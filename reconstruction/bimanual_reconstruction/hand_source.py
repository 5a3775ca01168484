"""The default source of hands."""

from pathlib import Path

from bimanual_core.arrays import Bools, Floats
from bimanual_core.human.mano import load_mano
from bimanual_core.human.model import open_hand
from bimanual_core.recording import Recording
from bimanual_reconstruction.hands import calibrate_hands, track_hands
from bimanual_reconstruction.hands.keypoint_files import KeypointFiles
from bimanual_reconstruction.roles import Report
from bimanual_reconstruction.stages import code_digest, digest, files_digest


class TrackedHands:
    def __init__(self, preset: str, mano: Path | None, flat: Recording | None, models: Path | None) -> None:
        """`flat` is a take of the same person's flat hands, and `models` may hold another model's keypoints."""
        self._preset, self._flat = preset, flat
        self._hands = {side: load_mano(mano, side).hand if mano else open_hand(side) for side in ("left", "right")}
        self._keypoints = models if models and (models / "hands").is_dir() else None
        inputs = (mano, flat and flat.path, self._keypoints and self._keypoints / "hands")
        code = code_digest("hands/*.py", "hand_source.py", "weights.py")
        self.key = digest(preset, [path and files_digest(path) for path in inputs], code)

    def __call__(self, recording: Recording, report: Report) -> dict[str, tuple[Floats, Bools]]:
        assert recording.rig
        tracks = track_hands(
            recording,
            lambda share: report("tracking hands", share),
            preset=self._preset,
            models=self._hands.__getitem__,
            participant=calibrate_hands(self._flat, self._hands.__getitem__) if self._flat else None,
            detector=KeypointFiles(self._keypoints, recording.rig.cameras) if self._keypoints else None,
        )
        return {side: (track.keypoints, track.seen) for side, track in tracks.items()}
