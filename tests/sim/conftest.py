from functools import cache

import pytest

from bimanual_core.cleanup import clean
from bimanual_core.distance_field import distance_fields
from bimanual_core.examples import generate
from bimanual_core.hands import load_hand
from bimanual_core.table import infer_table
from bimanual_sim.retargeting import OBJECTIVES, retarget


@pytest.fixture(scope="session")
def prepared():
    """The Reference and the distance fields of a built-in task."""

    @cache
    def prepare(example, robot="wuji", objective="default"):
        demo = clean(generate(example))
        fields, models = distance_fields(demo.objects), {side: load_hand(robot, side) for side in demo.hands}
        return retarget(demo, infer_table(demo), models, fields, OBJECTIVES[objective]), fields

    return prepare
