"""One person's hand skeletons, stored for use in their other takes."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from bimanual_core.atomic import staged_file
from bimanual_core.errors import InputError
from bimanual_core.human.model import HumanHand, bone_lengths, open_hand
from bimanual_core.human.shape import reshaped
from bimanual_core.reading import check_version, parsing, read_json

VERSION = 1
BONE_RANGE_M = (0.003, 0.2)


def save_participant(hands: Mapping[str, HumanHand], path: Path | str) -> None:
    skeletons = {side: hand.rest_keypoints.tolist() for side, hand in hands.items()}
    with staged_file(path) as file:
        file.write(json.dumps({"version": VERSION, "rest_keypoints": skeletons}).encode())


def load_participant(path: Path | str, models: Callable[[str], HumanHand] = open_hand) -> dict[str, HumanHand]:
    path, hands = Path(path), {}
    check_version(path, content := read_json(path), VERSION)
    with parsing(path, "a participant's hands"):
        for side, rows in content["rest_keypoints"].items():
            lengths = bone_lengths(skeleton := np.array(rows, float).reshape(21, 3))
            if not ((lengths > BONE_RANGE_M[0]) & (lengths < BONE_RANGE_M[1])).all():
                raise InputError(path, f"the {side:.10} hand's bones are not a hand's, in metres", "Calibrate again")
            hands[side] = reshaped(models(side), skeleton - skeleton[0])
    return hands
