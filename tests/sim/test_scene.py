from dataclasses import replace

import mujoco
import numpy as np
import pytest

from bimanual_sim.mjcf import palm_name
from bimanual_sim.scene import build_scene


def collides(model, first, second):
    a, b = model.body_geomadr[[first, second]]
    return bool(model.geom_contype[a] & model.geom_conaffinity[b] or model.geom_contype[b] & model.geom_conaffinity[a])


@pytest.mark.parametrize("robot", ["wuji", "xhand"])
def test_drives_have_the_hands_gains_and_limits(prepared, robot):
    reference, _ = prepared("lid", robot)
    model = build_scene(reference).model
    for hand in reference.models.values():
        drives = [model.actuator(name).id for name in hand.joint_names]
        assert np.allclose(model.actuator_biasprm[drives, 1:3], -np.c_[hand.kp, hand.kv])
        assert np.allclose(model.actuator_forcerange[drives, 1], hand.max_torque)
        assert np.allclose([model.joint(name).range for name in hand.joint_names], hand.joint_range)
    assert not model.body_gravcomp.any()


def test_fingertips_collide_with_everything_but_their_own_finger(prepared):
    reference, _ = prepared("tool")
    model = build_scene(reference).model
    palms = [model.body(palm_name(side)).id for side in reference.models]
    tips = np.concatenate(
        [p + hand.keypoint_link[4::4] for p, hand in zip(palms, reference.models.values(), strict=True)]
    )
    things = [model.body(part.name).id for part in reference.demonstration.objects]
    for tip in tips:
        assert [other for other in [0, *palms, *tips, *things] if not collides(model, tip, other)] == [tip]
    assert collides(model, *palms)
    assert collides(model, *things)


@pytest.mark.parametrize("example", ["tool", "lid"])
def test_objects_rest_where_they_start_and_a_half_open_lid_stays(prepared, example):
    reference, _ = prepared(example)
    scene = build_scene(reference)
    data, hands = mujoco.MjData(scene.model), scene.model.nu
    data.qpos[:], data.ctrl[:] = scene.qpos0, scene.qpos0[:hands]
    data.qpos[-1] += 0.5 * (example == "lid")
    start = data.qpos[hands:].copy()
    mujoco.mj_step(scene.model, data, 500)
    assert np.abs(data.qpos[hands:] - start).max() < (0.01 if example == "lid" else 0.002)


def test_an_objects_name_stays_text(prepared):
    reference, _ = prepared("tool")
    names, demo = ['<a b="é"> &', "table"], reference.demonstration
    parts = tuple(replace(part, name=name) for part, name in zip(demo.objects, names, strict=True))
    model = build_scene(replace(reference, demonstration=replace(demo, objects=parts))).model
    assert np.allclose([model.body(name).mass[0] for name in names], [part.mass_kg for part in parts])
