"""Measures capture (docs/capture.md).

python benchmarks/capture.py streams   32 cameras for 60 s; it needs 20 GB in --folder, and deletes them
python benchmarks/capture.py kill      what kill -9 loses of the same
python benchmarks/capture.py tracker   the tracker node's rate, delay and error; it needs ROS and the built workspace
"""

import argparse
import json
import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from bimanual_core.cameras import load_rig, save_rig
from bimanual_core.clip_file import load_demonstration
from bimanual_core.examples import generate
from bimanual_core.recording import open_recording
from bimanual_core.resting import rotation_matrices
from bimanual_core.video import encode_jpeg
from bimanual_deployment.capture.frames import Frame, now_ns
from bimanual_deployment.capture.rig_file import Setup
from bimanual_deployment.capture.simulated import MARKER_ID, MARKER_M, simulated_rig
from bimanual_deployment.capture.station import Station

SIZE, FPS, SENSOR_NOISE = (1920, 1232), 30, 3.0
PERIOD_NS = 10**9 // FPS
DEVICE_BUFFERS = 30
SCAN_CAMERAS, STILL_S = ("cam_0", "cam_2"), 10


def sample_jpeg(quality):
    image = cv2.resize(next(simulated_rig()[0].frames(0, [80])), SIZE)
    noise = np.random.default_rng(0).normal(0, SENSOR_NOISE, (*image.shape[:2], 1))
    return encode_jpeg(np.clip(image + noise, 0, 255).astype(np.uint8), quality)


def labelled(jpeg, camera, tick):
    """With a comment that makes it unlike any other frame."""
    return b"".join((jpeg[:2], struct.pack(">HHHQ", 0xFFFE, 12, camera, tick), memoryview(jpeg)[2:]))


class TriggeredCamera:
    """Like a real one, it waits for nobody: a frame that is not collected in time is gone."""

    def __init__(self, camera, jpeg):
        self.camera, self.jpeg = camera, jpeg

    def frames(self, quitting):
        for tick in count(now_ns() // PERIOD_NS + 1):
            if quitting.wait((tick * PERIOD_NS - now_ns()) / 1e9):
                return
            if now_ns() // PERIOD_NS - tick < DEVICE_BUFFERS:
                yield Frame(tick * PERIOD_NS, labelled(self.jpeg, self.camera, tick))


def start(folder, cameras, jpeg):
    rates = {f"cam_{camera}": FPS for camera in range(cameras)}
    station = Station(Setup(folder, rates, tuple(TriggeredCamera(camera, jpeg) for camera in range(cameras))), folder)
    while any(feed.problem for feed in station.feeds):
        time.sleep(0.05)
    station.start("benchmark")
    return station


def streams(folder, options):
    jpeg = sample_jpeg(options.quality)
    with closing(start(folder, options.cameras, jpeg)) as station:
        take, cpu_s = station.take, time.process_time()
        take.stop_ns = take.start_ns + round(options.seconds * FPS) * PERIOD_NS
        while not station.poll():
            time.sleep(0.1)
    cpu_s, peak_mb = time.process_time() - cpu_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    recording, ticks = open_recording(take.path), range(-(-take.start_ns // PERIOD_NS), -(-take.stop_ns // PERIOD_NS))
    intact = sum(
        stored == labelled(jpeg, camera, tick)
        for camera in range(options.cameras)
        for tick, stored in zip(ticks, recording.compressed(camera), strict=False)
    )
    return {
        "exposed": len(ticks) * options.cameras,
        "read_back_intact": intact,
        **{what: sum(each[what] for each in take.counts().values()) for what in ("dropped", "late", "unwritten")},
        "frame_kb": len(jpeg) / 1e3,
        "file_gb": take.path.stat().st_size / 1e9,
        "peak_mb": peak_mb,
        "cores": cpu_s / options.seconds,
    }


def record(_, options):
    """The process that `kill` kills."""
    print(start(options.folder, options.cameras, sample_jpeg(options.quality)).take.path, flush=True)
    time.sleep(60)


def kill(folder, options):
    lost_s = []
    for seconds in np.random.default_rng(0).uniform(2, 4, 5):
        command = [sys.executable, __file__, "record", f"--folder={folder}", f"--cameras={options.cameras}"]
        command.append(f"--quality={options.quality}")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            path = Path(process.stdout.readline().rstrip("\n"))
            time.sleep(seconds)
            killed_ns = now_ns()
            process.kill()
        recording = open_recording(path)
        whole = recording.compressed(0, np.flatnonzero(recording.present.all(1))[-1:])
        ages = ((killed_ns - struct.unpack_from(">Q", last, 8)[0] * PERIOD_NS) / 1e9 for last in whole)
        lost_s.append(round(next(ages, seconds), 2))
        path.unlink()
    return {"lost_s": lost_s, "note": recording.notes[0]}


def marked_views(folder):
    """Two views of the simulated rig, drawn beforehand as a camera's are. Returns as `scanned_views` does."""
    recording, box = simulated_rig()
    for camera, name in enumerate(recording.names[:2]):
        (folder / name).mkdir()
        for row, image in enumerate(recording.compressed(camera)):
            (folder / name / f"{row}.jpg").write_bytes(image)
    save_rig(recording.rig, folder / "rig.json")
    marker = {"side": MARKER_M, "pos": box.markers.corners[MARKER_ID].mean(0).tolist()}
    demo = generate("lift")
    return {"markers": {MARKER_ID: marker}}, demo, np.arange(demo.frames), 0


def scanned_views(folder, rendered):
    """The rig file's entry, the true clip, its frame in each row of a lap, and the rows of standstill that begin one.

    The object waits to be found, and then moves there and back, so that a lap ends with no jump.
    """
    demo, rig = load_demonstration(rendered / "truth"), load_rig(rendered / "views" / "rig.json")
    lap = np.r_[np.zeros(STILL_S * FPS, int), : demo.frames, demo.frames - 2 : 0 : -1]
    for name in SCAN_CAMERAS:
        (folder / name).mkdir()
        for row, number in enumerate(lap):
            (folder / name / f"{row}.jpg").symlink_to(rendered / "views" / name / f"{number:06}.jpg")
    save_rig(rig, folder / "rig.json")
    (box,) = json.loads((rendered / "prompts.json").read_text())["boxes"].values()
    return {"scan": str(rendered / "truth" / "meta.json"), "box": box}, demo, lap, STILL_S * FPS


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def listen(folder, seconds):
    """Each pose with its time of arrival, and the tracker's CPU seconds for them."""
    import rclpy
    from geometry_msgs.msg import PoseStamped

    rclpy.init()
    node, heard = rclpy.create_node("benchmark"), []
    node.create_subscription(PoseStamped, "objects/box/pose", lambda pose: heard.append((now_ns(), pose)), 100)
    with ExitStack() as stack:
        for module, parameter in (("cameras", f"takes:={folder}"), ("tracker", "object:=box")):
            arguments = "--ros-args", "-p", parameter, "-p", f"rig:={folder / 'cameras.yaml'}"
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", f"capture.{module}", *arguments]))
            stack.callback(process.terminate)
        while not heard and process.poll() is None:
            rclpy.spin_once(node, timeout_sec=0.1)
        for span in (1, seconds):
            heard.clear()
            end, cpu_s = time.monotonic() + span, cpu_seconds(process)
            while time.monotonic() < end:
                rclpy.spin_once(node, timeout_sec=0.1)
        return heard, cpu_seconds(process) - cpu_s


def tracker(folder, options):
    """From a frame's stamp to its pose's arrival in a third process. Only the CPU time counts the standstill."""
    entry, demo, lap, still = scanned_views(folder, options.scan.absolute()) if options.scan else marked_views(folder)
    (folder / "cameras.yaml").write_text(json.dumps({"playback": ".", "objects": {"box": entry}}))
    heard, cpu_s = listen(folder, options.seconds)
    stamps = np.array([pose.header.stamp.sec * 10**9 + pose.header.stamp.nanosec for _, pose in heard])
    delays = (np.array([arrival for arrival, _ in heard]) - stamps) / 1e6
    pos = np.array([[getattr(each.pose.position, axis) for axis in "xyz"] for _, each in heard])
    quat = np.array([[getattr(each.pose.orientation, axis) for axis in "wxyz"] for _, each in heard])
    root = demo.parents.index(-1)
    centre = demo.objects[root].center_of_mass
    seen = pos + rotation_matrices(quat) @ centre
    truth = demo.object_pos[lap, root] + rotation_matrices(demo.object_quat[lap, root]) @ centre
    ticks = np.round((stamps - stamps[0]) / PERIOD_NS).astype(int)
    by_start = [np.linalg.norm(seen - truth[(ticks + row) % len(lap)], axis=1) for row in range(len(lap))]
    start = int(np.mean(by_start, 1).argmin())
    moving, shown = ((rows + start) % len(lap) >= still for rows in (ticks, np.arange(round(options.seconds * FPS))))
    errors, delays = 1000 * by_start[start][moving], np.percentile(delays[moving], [50, 99, 100]).round(1)
    return {
        "hz": round(FPS * moving.sum() / shown.sum(), 1),
        "delay_ms": dict(zip(("median", "p99", "worst"), delays, strict=True)),
        "cpu_ms_a_pose": round(1000 * cpu_s / len(heard), 1),
        "error_mm": {"median": round(np.median(errors), 2), "worst": round(errors.max(), 2)},
    }


def main():
    tests = {test.__name__: test for test in (streams, kill, tracker, record)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test", choices=tests)
    parser.add_argument("--cameras", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--quality", type=int, default=85)
    parser.add_argument("--folder", type=Path, default=Path.cwd())
    parser.add_argument("--scan", type=Path, help="for tracker: a clip's folder from rendered_views.py, not a marker")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        result = tests[options.test](Path(folder).absolute(), options)
    print(json.dumps(result | {"load": round(os.getloadavg()[0], 1)}))


if __name__ == "__main__":
    main()
