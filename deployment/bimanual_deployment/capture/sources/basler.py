"""A Basler camera, through pypylon."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from bimanual_core.video import encode_jpeg
from bimanual_deployment.capture.frames import CameraError, Frame, now_ns

TRANSPORTS = {"usb": "BaslerUsb", "gige": "BaslerGigE", "emulator": "BaslerCamEmu"}
FREE_RUNNING = "none"
_BUFFERS, _WAIT_MS = 30, 200
_OPENING = threading.Lock()


class DeviceClock:
    """Puts a camera's own timestamps on this machine's clock, by the frame that arrived soonest."""

    DRIFT = 2e-4
    """More than two crystals differ by."""

    def __init__(self) -> None:
        self._device_ns, self._stamp_ns = 0, 0

    def stamp(self, device_ns: int, arrival_ns: int) -> int:
        """A camera without a clock gives 0."""
        elapsed = device_ns - self._device_ns
        expected = self._stamp_ns + round(elapsed * (1 + self.DRIFT))
        self._stamp_ns = min(arrival_ns, expected) if self._device_ns and elapsed > 0 else arrival_ns
        self._device_ns = device_ns
        return self._stamp_ns


@dataclass(frozen=True)
class BaslerSource:
    serial: str
    fps: float
    transport: str = "usb"
    trigger: str = "Line1"
    size: tuple[int, int] | None = None
    exposure_s: float | None = None

    def frames(self, quitting: threading.Event) -> Iterator[Frame]:
        try:
            from pypylon import pylon
        except ImportError as error:
            raise CameraError("pypylon is missing: pip install 'bimanual[basler]'") from error
        with ExitStack() as stack:
            with _OPENING:
                camera = self._find(pylon, stack)
            camera.Open()
            tick_ns = self._configure(camera)
            converter, clock = pylon.ImageFormatConverter(), DeviceClock()
            converter.OutputPixelFormat = pylon.PixelType_RGB8packed
            camera.StartGrabbing(pylon.GrabStrategy_OneByOne)
            while not quitting.is_set():
                result = camera.RetrieveResult(_WAIT_MS, pylon.TimeoutHandling_Return)
                arrival_ns = now_ns()
                if camera.IsCameraDeviceRemoved():
                    raise CameraError("it was unplugged")
                if result.IsValid():
                    with result:
                        if not result.GrabSucceeded():
                            continue
                        stamp_ns = clock.stamp(round(result.TimeStamp * tick_ns), arrival_ns)
                        gray = result.PixelType == pylon.PixelType_Mono8
                        image = result.Array if gray else converter.Convert(result).Array
                    yield Frame(stamp_ns, encode_jpeg(image))

    def _find(self, pylon: Any, stack: ExitStack) -> Any:
        """Asks only the one transport, so that a USB rig never searches a network."""
        factory = pylon.TlFactory.GetInstance()
        layer = factory.CreateTl(TRANSPORTS[self.transport])
        stack.callback(factory.ReleaseTl, layer)
        found = {device.GetSerialNumber(): device for device in layer.EnumerateDevices()}
        if self.serial not in found:
            raise CameraError(f"{self.transport} has no serial {self.serial} (found: {', '.join(found) or 'none'})")
        camera = pylon.InstantCamera(layer.CreateDevice(found[self.serial]))
        stack.callback(camera.DestroyDevice)
        return camera

    def _configure(self, camera: Any) -> float:
        """Returns the nanoseconds in a tick of its clock."""
        has = {node.GetNode().GetName() for node in camera.GetNodeMap().GetNodes()}

        def feature(name: str) -> Any:
            """The first GigE cameras have it with a suffix."""
            return getattr(camera, name if name in has else f"{name}Abs")

        camera.MaxNumBuffer.Value = _BUFFERS
        if self.size:
            camera.Width.Value, camera.Height.Value = self.size
        if self.exposure_s:
            camera.ExposureAuto.Value = "Off"
            feature("ExposureTime").Value = self.exposure_s * 1e6
        free = self.trigger == FREE_RUNNING
        camera.TriggerSelector.Value = "FrameStart"
        camera.TriggerMode.Value = "Off" if free else "On"
        camera.AcquisitionFrameRateEnable.Value = free
        if free:
            feature("AcquisitionFrameRate").Value = self.fps
        else:
            camera.TriggerSource.Value = self.trigger
            camera.TriggerActivation.Value = "RisingEdge"
        return 1e9 / float(camera.GevTimestampTickFrequency.Value) if self.transport == "gige" else 1.0
