"""`view`: a clip, a Reference or a run in 3D, in the browser."""

import io
import os
import threading
import time
import webbrowser
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

import viser

from bimanual_core.cleanup import clean
from bimanual_core.clip_file import load_demonstration
from bimanual_core.errors import InputError
from bimanual_core.execution_file import load_execution
from bimanual_core.reference_file import load_reference
from bimanual_core.table import infer_table
from bimanual_sim.rendering.camera import follow
from bimanual_sim.rendering.playback import BONES, FPS, HUMAN, Playback, of_demonstration, of_execution, of_reference

HOST = "127.0.0.1"


def view(
    path: Path | str,
    *,
    port: int = 8080,
    meshes: Path | str | None = None,
    browser: bool = True,
    ready: Callable[[str], object] = print,
) -> None:
    """Serves the page on loopback until Ctrl-C. `ready` is given its address."""
    if not 0 <= port <= 64535:  # viser tries up to a thousand ports after it.
        raise InputError(f"port {port}", "it is out of range", "Give a number from 1024 to 64535, or 0 for any")
    playback = _load(Path(path), Path(meshes) if meshes else None)
    with redirect_stdout(io.StringIO()):  # viser's banner would break the JSON lines.
        server = _PrivateServer(HOST, port, label=playback.name, verbose=False)
    try:
        player, url = _Player(server, playback), f"http://{HOST}:{server.get_port()}"
        with suppress(KeyboardInterrupt):
            ready(url)
            if browser:
                threading.Thread(target=_open_browser, args=(url,), daemon=True).start()
            player.run()
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()


def _open_browser(url: str) -> None:
    # With no screen, a text browser would take over the terminal.
    if os.uname().sysname != "Linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        webbrowser.open(url)


def _load(path: Path, meshes: Path | None) -> Playback:
    if os.path.isfile(path / "execution.json"):
        return of_execution(load_execution(path), meshes)
    if os.path.isfile(path / "meta.json") or os.path.isfile(path / "clip.npz"):
        demo = clean(load_demonstration(path))
        return of_demonstration(demo, infer_table(demo))
    if os.path.isfile(path) and path.suffix == ".npz" and path.name != "clip.npz":
        return of_reference(load_reference(path), meshes)
    cause = "it is not something that can be shown" if os.path.exists(path) else "there is no such file or folder"
    raise InputError(path, cause, "Give a clip's folder, a reference.npz or a run's folder")


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Does nothing. viser would open a public tunnel when any client asks, even with its share button hidden."""


class _Player:
    """The scene, with a time slider and a switch for each layer."""

    def __init__(self, server: viser.ViserServer, playback: Playback) -> None:
        self._server, self._playback = server, playback
        gui, scene, camera = server.gui, server.scene, follow(playback, aspect=1.5)
        gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        server.initial_camera.look_at = target = camera.target.mean(0)
        server.initial_camera.position = target - camera.distance.max() * camera.forward
        if playback.verdict:
            gui.add_text("Verdict", playback.verdict, multiline=True, disabled=True)
        self._time = gui.add_slider("Time (s)", 0.0, max(len(playback.human) - 1, 1) / FPS, 1 / FPS, 0.0)
        self._playing = gui.add_checkbox("Play", initial_value=True)
        self._time.on_update(self._stop_when_dragged)
        self._meshes = [
            scene.add_mesh_simple(
                f"/shape{number}",
                shape.surface.vertices,
                shape.surface.faces,
                color=shape.colour,
                opacity=shape.opacity if shape.opacity < 1 else None,
                cast_shadow=shape.opacity == 1,
            )
            for number, shape in enumerate(playback.shapes)
        ]
        self._bones = playback.human[:, :, BONES].reshape(len(playback.human), -1, 2, 3)
        self._skeleton = scene.add_line_segments("/human", self._bones[0], HUMAN, thickness=0.004)
        layers: dict[str, list[viser.SceneNodeHandle]] = defaultdict(list, Human=[self._skeleton])
        for shape, mesh in zip(playback.shapes, self._meshes, strict=True):
            layers[shape.layer].append(mesh)
        for name, nodes in layers.items():
            self._add_switch(name, nodes)
        self._show(0)

    def run(self) -> None:
        shown, frames = 0, len(self._bones)
        while True:
            time.sleep(1 / FPS - time.monotonic() % (1 / FPS))
            frame = min(round(self._time.value * FPS), frames - 1)
            if self._playing.value and self._server.get_clients():
                frame = (frame + 1) % frames
                self._time.value = frame / FPS  # type: ignore[misc]  # mypy misses viser's setter.
            if frame != shown:
                self._show(shown := frame)

    def _show(self, frame: int) -> None:
        with self._server.atomic():
            self._skeleton.points = self._bones[frame]
            for shape, mesh in zip(self._playback.shapes, self._meshes, strict=True):
                mesh.position, mesh.wxyz = shape.pos[frame], shape.quat[frame]

    def _stop_when_dragged(self, event: viser.GuiEvent[viser.GuiSliderHandle[float]]) -> None:
        if event.client is not None and self._playing.value:
            self._playing.value = False  # type: ignore[misc]
            # Updates still on their way would move the slider again, and viser sends only a value that differs.
            self._time.value += 1e-6  # type: ignore[misc]

    def _add_switch(self, name: str, nodes: list[viser.SceneNodeHandle]) -> None:
        switch = self._server.gui.add_checkbox(name, initial_value=True)

        @switch.on_update
        def _(_event: object) -> None:
            for node in nodes:
                node.visible = switch.value
