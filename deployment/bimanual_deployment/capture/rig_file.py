"""Reads a rig file: where each camera's frames come from, the calibration, and the objects to track."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bimanual_core.cameras import Rig, load_rig
from bimanual_core.cells.section import Section, Span, nearest
from bimanual_core.cells.yaml_file import read_yaml
from bimanual_core.errors import InputError
from bimanual_core.recording import Recording, open_recording
from bimanual_core.recording.names import find_name
from bimanual_deployment.capture.frames import Source
from bimanual_deployment.capture.objects import TableObject, read_objects
from bimanual_deployment.capture.simulated import simulated_rig
from bimanual_deployment.capture.sources import basler, v4l2
from bimanual_deployment.capture.sources.playback import PlaybackSource, Playhead
from bimanual_deployment.capture.sources.topic import TopicSource

MAX_CAMERAS = 64
_FPS, _PIXELS, _EXPOSURE = Span(1, 1000, "frames a second"), Span(16, 16384, "pixels"), Span(1e-6, 1, "seconds")
_SEE_DOCS = "See docs/capture.md"


@dataclass(frozen=True)
class Setup:
    path: Path
    rates: Mapping[str, float]
    """Frames a second, by the camera's name."""
    sources: tuple[Source, ...]
    rig: Rig | None = None
    """With the same cameras, in the same order."""
    playhead: Playhead | None = None
    objects: tuple[TableObject, ...] = ()
    live: tuple[int, ...] = ()
    """The cameras that live tracking uses."""


def load_setup(path: Path | str = "") -> Setup:
    """A rig file; or a take or a folder of views to play; or with no path, the simulated rig. Opens no device."""
    if not path:
        recording, box = simulated_rig()
        return replace(playback(recording), objects=(box,))
    path = Path(path)
    if path.is_dir() or path.suffix.lower() == ".mcap":
        return playback(open_recording(path))
    try:
        return _read(Section(read_yaml(path), path))
    except InputError as error:
        raise InputError(error.source, error.cause, error.remedy.replace("cells.md", "capture.md")) from None


def playback(recording: Recording) -> Setup:
    head = Playhead(recording)
    sources = {name: (PlaybackSource(head, k), recording.fps) for k, name in enumerate(recording.names)}
    return replace(_setup(recording.path, sources, recording.rig), playhead=head)


def ros_name(name: str) -> str:
    """The nearest name that can be part of a topic."""
    token = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")
    return token if token[:1].isalpha() else f"cam_{token}".rstrip("_")


def _setup(path: Path, sources: Mapping[str, tuple[Source, float]], rig: Rig | None) -> Setup:
    if not 1 <= len(sources) <= MAX_CAMERAS:
        raise InputError(path, f"it has {len(sources)} cameras", f"Give 1 to {MAX_CAMERAS}. {_SEE_DOCS}")
    rates, cameras = {}, []
    for name, (_, fps) in sources.items():
        if ros_name(name) in rates:
            raise InputError(path, f"camera {name} would share the topic of {ros_name(name)}", "Rename it")
        rates[ros_name(name)] = fps
        if rig:
            if (index := find_name(name, rig.names)) is None:
                raise InputError(path, f"camera {name} is not in the calibration", nearest(name, rig.names))
            cameras.append(replace(rig.cameras[index], name=ros_name(name)))
    rig = rig and replace(rig, cameras=tuple(cameras))
    return Setup(path, rates, tuple(source for source, _ in sources.values()), rig, live=(0, 1)[: len(rates)])


def _read(top: Section) -> Setup:
    top.only("version", "calibration", "fps", "cameras", "playback", "objects", "live")
    top.choice("version", ["1"], "1")
    rig = load_rig(top.path("calibration")) if "calibration" in top else None
    if "playback" in top:
        if "cameras" in top:
            top.refuse("cameras", "cannot be given together with playback", "Keep one of the two")
        setup = playback(open_recording(top.path("playback"), rig))
    else:
        cameras, fps = top.section("cameras"), top.number("fps", _FPS, 30.0)
        setup = _setup(top.file, {name: _source(cameras.section(name), fps) for name in cameras.content}, rig)
    names = list(setup.rates)
    for name in top.texts("live"):
        if ros_name(name) not in names:
            top.refuse("live", f"names {name!r:.60}, which is not a camera", nearest(name, names))
    live = tuple(dict.fromkeys(names.index(ros_name(name)) for name in top.texts("live"))) or setup.live
    objects = read_objects(top, [names[camera] for camera in live])
    if any(each.tracked for each in objects) and not (setup.rig and setup.rig.on_table and len(live) >= 2):
        remedy = "Give a calibration with the table frame (docs/calibration.md), and two live cameras"
        top.refuse("objects", "cannot be tracked with this rig", remedy)
    return replace(setup, objects=objects, live=live)


def _source(camera: Section, fps: float) -> tuple[Source, float]:
    kind, fps = camera.choice("source", ("v4l2", "basler", "topic")), camera.number("fps", _FPS, fps)
    if kind == "topic":
        topic = camera.only("source", "fps", "topic").text("topic")
        if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
            camera.refuse("topic", f"is {topic!r:.80}, which is not a topic's name", "Write it like /left/image_raw")
        return TopicSource(topic), fps
    if kind == "v4l2":
        kept = camera.only("source", "fps", "device", "size", "format").choice("format", v4l2.FORMATS, "mjpeg")
        return v4l2.V4l2Source(camera.path("device").absolute(), _size(camera), fps, kept), fps
    camera.only("source", "fps", "serial", "transport", "trigger", "size", "exposure_s")
    return basler.BaslerSource(
        serial=camera.text("serial"),
        fps=fps,
        transport=camera.choice("transport", basler.TRANSPORTS, "usb"),
        trigger=camera.choice("trigger", ("Line1", "Line2", "Line3", "Line4", basler.FREE_RUNNING), "Line1"),
        size=_size(camera) if "size" in camera else None,
        exposure_s=camera.number("exposure_s", _EXPOSURE) if "exposure_s" in camera else None,
    ), fps


def _size(camera: Section) -> tuple[int, int]:
    width, height = camera.numbers("size", 2, _PIXELS)
    return round(width), round(height)
