"""A robot hand as data: a tree of hinged links on a palm, with capsules for collision."""

from dataclasses import dataclass

from bimanual_core.arrays import Floats, Ints
from bimanual_core.linkage import Linkage


@dataclass(frozen=True, eq=False)
class HandModel(Linkage):
    """One hand. Link 0 is the palm, in the maker's root frame, which is also the wrist frame."""

    side: str
    keypoint_link: Ints
    """(21,) the link that carries the match of each human keypoint."""
    keypoint_offset: Floats
    """(21, 3) in that link's frame."""

    @property
    def link_finger(self) -> list[int]:
        """For each link, its finger from 0 (thumb) to 4, or -1 for the palm and links that lead to no fingertip."""
        fingers = [-1] * len(self.link_names)
        for finger, tip in enumerate(self.keypoint_link[4::4]):
            link = tip
            while link:
                fingers[link], link = finger, self.parent[link - 1]
        return fingers
