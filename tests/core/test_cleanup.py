from dataclasses import replace

import numpy as np
import pytest
from clip_factory import AXIS, HAND, START, carry, moved, quats, ramp
from scipy.spatial.transform import Rotation

from bimanual_core.cleanup import clean
from bimanual_core.hinges import hinge_angles


def assert_close(got, wanted, metres=1e-3, quat=1e-3):
    np.testing.assert_allclose(got.hands["right"], wanted.hands["right"], atol=metres)
    np.testing.assert_allclose(got.object_pos, wanted.object_pos, atol=metres)
    np.testing.assert_allclose(got.object_quat, wanted.object_quat, atol=quat)


def spoilt(demo, edit):
    hand, pos, quat = demo.hands["right"].copy(), demo.object_pos.copy(), demo.object_quat.copy()
    edit(hand, pos, quat)
    return replace(demo, hands={"right": hand}, object_pos=pos, object_quat=quat)


def shaken(fps, hertz, metres, radians=0.0):
    demo = carry(fps)
    wave = np.sin(2 * np.pi * hertz * np.arange(demo.frames) / fps)
    pos = (START + np.outer(wave, [metres, 0, 0]))[:, None]
    return replace(
        demo, hands={"right": HAND + pos}, object_pos=pos, object_quat=quats(np.outer(wave, [0, radians, 0]))[:, None]
    )


@pytest.mark.parametrize("fps", [15.0, 30.0, 50.0, 120.0, 240.0])
def test_every_frame_rate_gives_the_true_motion(fps):
    assert_close(clean(carry(fps, lid=2.0)), carry(50.0, lid=2.0), metres=3e-3)


@pytest.mark.parametrize("frames", [2, 3, 47])
def test_the_result_covers_the_clip_and_keeps_both_end_poses(frames):
    demo, cut = carry(120.0), slice(150, 150 + frames)
    demo = replace(
        demo,
        hands={"right": demo.hands["right"][cut]},
        object_pos=demo.object_pos[cut],
        object_quat=demo.object_quat[cut],
    )
    cleaned = clean(demo)
    assert demo.seconds <= cleaned.seconds < demo.seconds + 0.02
    np.testing.assert_allclose(cleaned.object_pos[[0, -1]], demo.object_pos[[0, -1]], atol=1e-12)


@pytest.mark.parametrize("fps", [30.0, 120.0])
@pytest.mark.parametrize("start", [0.0, 0.1, 1.5, 3.9])
@pytest.mark.parametrize("fault", ["nan", "origin", "flip", "lid flip", "jump", "noise"])
def test_brief_faults_leave_no_trace(fault, start, fps):
    frames = slice(round(start * fps), round(start * fps) + 4)

    def edit(hand, pos, quat):
        if fault == "nan":
            hand[frames, 4] = pos[frames] = np.nan
        elif fault == "origin":
            hand[frames], pos[frames], quat[frames] = HAND, 0, [1, 0, 0, 0]
        elif fault == "flip":
            quat[frames, 0] = quats([1.2, 0, 0])
        elif fault == "lid flip":
            quat[frames, 1] = quats(3.1 * AXIS)
        elif fault == "jump":
            hand[frames] += 0.2
            pos[frames] -= 0.2
        else:
            hand[frames] += np.random.default_rng(0).normal(size=hand[frames].shape)

    demo = carry(fps, lid=2.0)
    assert_close(clean(spoilt(demo, edit)), clean(demo), metres=2e-3, quat=3e-3)


def test_a_long_stay_at_the_origin_is_a_gap():
    assert_close(clean(spoilt(carry(), lambda hand, pos, quat: pos[:20].fill(0))), clean(carry()))


def test_quaternion_signs_change_nothing():
    demo = moved(carry(lid=2.0), [0, 0, 2.0])
    signs = np.random.default_rng(0).choice([-1, 1], (demo.frames, 2, 1))
    assert_close(clean(replace(demo, object_quat=demo.object_quat * signs)), clean(demo), 0, 1e-12)


@pytest.mark.parametrize("fps", [30.0, 120.0])
def test_hard_shaking_survives(fps):
    """Five times a second at up to 3.8 m/s, which is beyond DONIC's threshold."""
    got, wanted = clean(shaken(fps, 5, 0.12, 0.6)), shaken(50.0, 5, 0.12, 0.6)
    assert_close(got, wanted, metres=0.018, quat=0.045)
    assert np.std(got.hands["right"][:, 0, 0]) > 0.92 * np.std(wanted.hands["right"][:, 0, 0])


def test_vibration_above_the_new_rate_does_not_alias():
    assert np.ptp(clean(shaken(120.0, 47, 0.005)).object_pos[10:-10, 0, 0]) < 1e-4


def test_keypoint_jitter_is_reduced():
    noise = np.random.default_rng(0).normal(0, 0.002, (201, 21, 3))
    demo = carry(50.0)
    cleaned = clean(replace(demo, hands={"right": demo.hands["right"] + noise}))
    assert np.std(np.diff(cleaned.hands["right"] - demo.hands["right"], axis=0)) < 0.5 * np.std(np.diff(noise, axis=0))


def test_a_lasting_jump_becomes_a_glide():
    cleaned = clean(spoilt(carry(), lambda hand, pos, quat: np.add(pos[60:], [0, 0.15, 0], out=pos[60:])))
    assert np.abs(np.diff(cleaned.object_pos[:, 0, 1])).max() < 0.04
    assert cleaned.object_pos[-1, 0, 1] == pytest.approx(START[1] + 0.15)


def test_a_noisy_lid_ends_up_exactly_on_its_hinge():
    demo, rng = moved(carry(lid=2.0), [0.3, 0.2, 1]), np.random.default_rng(0)
    noisy = replace(demo, object_pos=demo.object_pos + rng.normal(0, 1e-3, (121, 2, 3)))
    cleaned = clean(replace(noisy, object_quat=demo.object_quat + rng.normal(0, 1e-3, (121, 2, 4))))
    base, lid = (Rotation.from_quat(q.copy(), scalar_first=True) for q in cleaned.object_quat.swapaxes(0, 1))
    np.testing.assert_allclose(np.cross((base.inv() * lid).as_rotvec(), AXIS), 0, atol=1e-12)
    np.testing.assert_array_equal(cleaned.object_pos[:, 0], cleaned.object_pos[:, 1])


@pytest.mark.parametrize("opening", [0.0, 1.0, -2.0, 4.5, -4.0, 9.0])
def test_hinge_angles_are_continuous_and_in_range(opening):
    demo = moved(carry(lid=opening), [0.4, -1, 2])
    wanted = np.c_[np.zeros(121), opening * ramp(np.arange(121) / 30, 1.2, 2.8)]
    np.testing.assert_allclose(hinge_angles(demo), wanted, atol=1e-9)
    backwards = replace(demo, object_quat=demo.object_quat[::-1] * [[1], [-1]])
    np.testing.assert_allclose(hinge_angles(backwards), wanted[::-1], atol=1e-9)
