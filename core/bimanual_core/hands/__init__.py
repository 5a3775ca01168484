"""Robot hand descriptions: the built-in hands, and new ones from a URDF."""

from bimanual_core.hands.description import BUILT_IN, hand_from_dict, hand_to_dict, load_hand

__all__ = ["BUILT_IN", "hand_from_dict", "hand_to_dict", "load_hand"]
