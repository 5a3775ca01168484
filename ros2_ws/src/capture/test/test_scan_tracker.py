import numpy as np
import pytest
from capture import tracker
from capture.views import Moment

from bimanual_core.cells.frames import moved
from bimanual_core.examples import generate
from bimanual_core.resting import rotation_matrices
from bimanual_deployment.capture.simulated import simulated_rig, simulated_scan

STILL = 100


def test_a_scan_is_found_in_its_box_stays_put_while_it_stands_and_is_followed(tmp_path, monkeypatch):
    monkeypatch.setattr("bimanual_deployment.capture.simulated.cache_folder", lambda: tmp_path)
    monkeypatch.setattr(tracker, "LOST_S", 600)
    (recording, box), demo = simulated_rig(), generate("lift")
    rows, cameras = [0] * STILL + list(range(0, 100, 2)), recording.rig.cameras[:2]
    moments = (Moment(row, cameras, [next(recording.compressed(k, [row])) for k in (0, 1)]) for row in rows)
    target = box._replace(markers=None, scan=simulated_scan())
    seen, poses = map(np.array, zip(*tracker._poses(target, moments, pytest.fail), strict=True))
    assert seen.tolist() == rows[2:]
    centre = demo.objects[0].center_of_mass  # A box may be found either way up.
    found, truth = (
        moved(poses, centre),
        demo.object_pos[seen, 0] + rotation_matrices(demo.object_quat[seen, 0]) @ centre,
    )
    assert np.ptp(found[10 : STILL - 2], axis=0).max() < 0.0005
    assert np.ptp(truth, axis=0).max() > 0.05
    assert np.linalg.norm(found - truth, axis=1).max() < 0.005
