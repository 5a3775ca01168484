"""The log and the report, read back with MCAP's own ROS 2 decoder."""

import io
import json
from contextlib import suppress

import numpy as np
import pytest
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, make_reader
from mcap_ros2.decoder import DecoderFactory
from replay_bench import Bench, cell_named
from synthetic_run import synthetic_run

from bimanual_core.errors import InputError
from bimanual_deployment import wire
from bimanual_deployment.recording import Recorder

CELL = cell_named("ur5e-xhand")
RUN = synthetic_run(CELL, 1)


def recorded(folder):
    bench = Bench(recorder=Recorder(folder, RUN, "my run", CELL, "mock"))
    bench.start(bench.track(RUN.staging.targets))
    return bench


def finish(bench, folder):
    (text,) = bench.recorder.poll(bench.now + 1)
    (path,) = folder.glob("*/report.json")
    assert text.startswith(path.with_name("report.txt").read_text())
    with path.with_name("replay.mcap").open("rb") as file:
        reader, topics = make_reader(file, decoder_factories=[DecoderFactory()]), {}
        assert reader.get_header().profile == "ros2"
        for _, channel, _, message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic.removeprefix("/bimanual/"), []).append(message)
    return json.loads(path.read_text()), topics, text


@pytest.mark.parametrize(("off_m", "done"), [(0.0, True), (0.2, False)])
def test_a_replay_is_logged_and_compared(tmp_path, off_m, done):
    bench, pos, quat = recorded(tmp_path), RUN.rollout.object_pos[0], RUN.rollout.object_quat[0]
    while not bench.statuses[-1].outcome:
        bench.run(0.1)
        bench.recorder.see(bench.now, np.add(pos, (off_m, 0, 0)), quat)
    report, topics, _ = finish(bench, tmp_path)
    assert (report["outcome"], report["as_verified"], report["task"]["done"]) == ("completed", True, done)
    commanded = topics["right_arm/commanded"]
    assert tuple(commanded[0].name) == bench.devices["right_arm"].joint_names
    assert {tuple(message.position) for message in commanded} <= set(map(tuple, bench.links["right_arm"].sent))
    assert len(commanded) > 100
    pose = topics["object_poses"][-1].poses[0]
    assert (pose.position.x, pose.orientation.w) == (pos[0, 0] + off_m, 1)
    # A servo with a lag of 30 ms trails a wave of ±0.1 rad at 1 Hz by this much.
    arm, phase = report["devices"]["right_arm"], 2 * np.pi * 0.03
    assert arm["largest_rad"] == pytest.approx(0.1 * phase / np.hypot(1, phase), rel=0.06)
    assert arm["largest_beyond_lag_rad"] < 0.001


def test_a_pause_and_the_speed_slider_are_marked_as_departures(tmp_path):
    bench = recorded(tmp_path)
    bench.run(0.1)
    bench.conductor.pause()
    bench.run(0.1)
    bench.conductor.resume()
    bench.run(0.2)
    bench.links["left_arm"].trouble = "slider"
    bench.run(0.1)
    bench.links["left_arm"].trouble = None
    bench.reach("idle")
    bench.run(0.02)
    report, topics, text = finish(bench, tmp_path)
    assert (report["outcome"], report["as_verified"], report["task"]) == ("completed", False, None)
    assert [departure["reason"] for departure in report["departures"]] == ["pause", "speed slider"]
    events = "\n".join(message.data for message in topics["events"])
    for reason in ("pause", "speed slider"):
        assert f"departure from the verified motion: {reason}" in events
        assert f"Departure from the verified motion: {reason}" in text


def test_the_report_outlives_the_replay_node(tmp_path):
    bench = recorded(tmp_path)
    bench.run(0.2)
    bench.dead.add("replay")
    bench.run(0.1)
    report, topics, text = finish(bench, tmp_path)
    assert (report["outcome"], report["fault"]["kind"]) == ("fault", "dead node")
    assert "no heartbeat" in text
    assert "no heartbeat" in topics["events"][-1].data


def test_a_log_that_was_never_closed_holds_all_but_its_last_moments(tmp_path):
    bench = recorded(tmp_path)
    bench.run(0.7)
    (path,) = tmp_path.glob("*/replay.mcap")
    times, reader = [], NonSeekingReader(io.BytesIO(path.read_bytes()))
    with suppress(EndOfFile):
        for *_, message in reader.iter_messages(log_time_order=False):
            times += [message.log_time / 1e9 - bench.recorder.epoch_s]
    bench.recorder.close()
    assert bench.now - max(times) < 0.3
    assert json.loads(path.with_name("report.json").read_text())["outcome"] == "interrupted"


def test_a_folder_that_cannot_hold_logs_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="logs cannot be written"):
        Recorder(tmp_path / "file" / "logs", RUN, "run", CELL, "mock")


def test_a_cut_or_uneven_command_is_a_missing_joint():
    bench = Bench()
    whole, reader = bench.writer.pack(0, bench.relayed), bench.readers["right_hand"]
    assert reader.read(whole).missing is None
    assert all(reader.read(whole[:length]).missing for length in range(0, len(whole) - 8, 7))
    fewer = wire.JointStateWriter(bench.names).pack(0, bench.relayed[1:])
    count = len(bench.names).to_bytes(4, "little")
    at = fewer.rindex(count, 0, len(fewer) - 8 * len(bench.names))
    assert reader.read(fewer[:at] + bytes([count[0] - 1]) + fewer[at + 1 :]).missing
    assert reader.read(whole).missing is None
