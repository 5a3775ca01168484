"""The child process: `python -m bimanual_sim.rendering [RUN OUTPUT [MESHES]]`, with MUJOCO_GL set."""

import sys
from pathlib import Path

import mujoco

_TEST_SCENE = '<mujoco><worldbody><geom size="1"/></worldbody></mujoco>'


def main(paths: list[Path]) -> None:
    log = mujoco.MjLogConfig.get()
    log.logto_file = False
    log.set()
    model = mujoco.MjModel.from_xml_string(_TEST_SCENE)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    with mujoco.Renderer(model, 32, 32) as renderer:
        renderer.update_scene(data)
        if not renderer.render().any():
            sys.exit("it draws only black")
    if paths:
        # Imported after the test, so that a missing back end costs little.
        from bimanual_core.execution_file import load_execution
        from bimanual_core.video import write_video
        from bimanual_sim.rendering.frames import frames
        from bimanual_sim.rendering.playback import FPS, of_execution

        run, output, *meshes = paths
        write_video(frames(of_execution(load_execution(run), *meshes)), output, FPS)


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
