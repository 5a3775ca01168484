"""Generated two-hand demonstrations that need no download and know nothing of any robot."""

import numpy as np

from bimanual_core.demonstration import Demonstration
from bimanual_core.errors import InputError

EXAMPLES = ("lift", "tool", "lid")


def generate(name: str, seed: int = 0) -> Demonstration:
    """The seed varies sizes, places, paths and pace. The right hand leads on even seeds and the left on odd ones."""
    if name not in EXAMPLES:
        raise InputError(name, "there is no such example", f"Choose one of {', '.join(EXAMPLES)}")
    if seed < 0:
        raise InputError(name, f"the seed {seed} is negative", "Give a seed of 0 or more")
    from bimanual_core.examples import lid, lift, scene, tool  # The command line lists EXAMPLES without SciPy.

    script = {"lift": lift.perform, "tool": tool.perform, "lid": lid.perform}[name]
    demonstration = script(np.random.default_rng([seed, EXAMPLES.index(name)]))
    return scene.mirrored(demonstration) if seed % 2 else demonstration
