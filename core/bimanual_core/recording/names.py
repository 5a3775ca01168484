"""Camera and file names."""

import re
from collections.abc import Sequence


def natural_order(name: str) -> list[int | str]:
    """A sort key that puts cam_2 before cam_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def find_name(name: str, among: Sequence[str]) -> int | None:
    """Where the camera is in `among`. Tools write one camera as 0, cam_0 or port_0, so a lone number also matches."""
    if name in among:
        return among.index(name)
    alike = [index for index, other in enumerate(among) if _number(other) == _number(name) is not None]
    return alike[0] if len(alike) == 1 else None


def _number(name: str) -> int | None:
    match = re.fullmatch(r"(?:cam|camera|port|view)?[ _-]?([0-9]+)", name, re.IGNORECASE)
    return int(match[1]) if match else None
