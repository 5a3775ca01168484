"""Draws a Playback with MuJoCo's renderer. Needs a working OpenGL in this process."""

from collections.abc import Iterator

import mujoco
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from bimanual_core.arrays import Floats
from bimanual_core.video import Image
from bimanual_sim.rendering.camera import FOVY_DEG, follow
from bimanual_sim.rendering.playback import BONES, DEMONSTRATED, FPS, HUMAN, Playback

WIDTH, HEIGHT = 720, 480
_FONT = ImageFont.load_default(15)
_NO_SHADOW = mujoco.mjtCatBit.mjCAT_DECOR
_BONE_M = 0.0016
_IN_FRONT = 0.25
"""The skeleton is shrunk towards the eye by this factor. It looks the same, but the robot no longer hides it."""

# No multisampling: it makes software rendering 2.5 times slower.
_STUDIO = f"""
<mujoco>
  <statistic extent="1"/>
  <visual>
    <global offwidth="{WIDTH}" offheight="{HEIGHT}" fovy="{FOVY_DEG}"/>
    <quality shadowsize="1024" offsamples="0" numslices="6" numstacks="2" numquads="1"/>
    <headlight ambient=".42 .42 .44" diffuse=".3 .3 .3" specular="0 0 0"/>
    <map znear="0.03" zfar="30" shadowclip="0.5"/>
  </visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".5 .56 .66" rgb2=".1 .12 .16" width="64"/>
  </asset>
  <worldbody>
    <light type="directional" diffuse=".42 .41 .39" specular=".15 .15 .15"/>
  </worldbody>
</mujoco>"""


def frames(playback: Playback) -> Iterator[Image]:
    model, path = _model(playback), follow(playback, WIDTH / HEIGHT)
    data, camera = mujoco.MjData(model), mujoco.MjvCamera()
    x, y, z = path.forward
    camera.azimuth, camera.elevation = np.degrees([np.arctan2(y, x), np.arcsin(z)])
    light = np.array([0.4 * x - 0.4 * y, 0.4 * y + 0.4 * x, -1])
    model.light_dir[0] = light / np.linalg.norm(light)
    pos = np.stack([shape.pos for shape in playback.shapes], axis=1)
    quat = np.stack([shape.quat for shape in playback.shapes], axis=1)
    captions = _captions(playback)
    with mujoco.Renderer(model, HEIGHT, WIDTH, max_geom=model.ngeom + 2 * len(BONES) + 10) as renderer:
        for frame, eye in enumerate(path.eye):
            data.mocap_pos, data.mocap_quat = pos[frame], quat[frame]
            camera.lookat, camera.distance = path.target[frame], path.distance[frame]
            model.light_pos[0] = path.target[frame] - model.light_dir[0]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            renderer.update_scene(data, camera)
            for geom in renderer.scene.geoms[: renderer.scene.ngeom]:
                if geom.rgba[3] < 1:
                    geom.category = _NO_SHADOW
            _add_skeletons(renderer.scene, eye + _IN_FRONT * (playback.human[frame] - eye))
            picture = PIL.Image.fromarray(renderer.render())
            picture.paste(captions, mask=captions)
            ImageDraw.Draw(picture).text((WIDTH - 12, 10), f"{frame / FPS:.2f} s", "white", _FONT, "ra")
            yield np.asarray(picture)


def _model(playback: Playback) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_string(_STUDIO)
    for number, shape in enumerate(playback.shapes):
        vertices = shape.surface.vertices
        if shape.opacity < 1:
            # A little smaller, so that it does not flicker through an object that is in its place.
            vertices = vertices - 0.02 * (vertices - (vertices.min(0) + vertices.max(0)) / 2)
        mesh = spec.add_mesh(name=str(number), uservert=vertices.ravel(), userface=shape.surface.faces.ravel())
        mesh.inertia, mesh.smoothnormal = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL, True
        rgba = [*np.divide(shape.colour, 255), shape.opacity]
        body = spec.worldbody.add_body(mocap=True)
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, rgba=rgba, contype=0, conaffinity=0)
    return spec.compile()


def _add_skeletons(scene: mujoco.MjvScene, hands: Floats) -> None:
    rgba, capsule = np.r_[np.divide(HUMAN, 255), 1].astype(np.float32), mujoco.mjtGeom.mjGEOM_CAPSULE
    for start, end in hands[:, BONES].reshape(-1, 2, 3):
        geom = scene.geoms[scene.ngeom]
        mujoco.mjv_initGeom(geom, capsule, np.zeros(3), np.zeros(3), np.zeros(9), rgba)
        mujoco.mjv_connector(geom, capsule, _IN_FRONT * _BONE_M, start, end)
        geom.category, geom.emission = _NO_SHADOW, 0.4
        scene.ngeom += 1


def _captions(playback: Playback) -> PIL.Image.Image:
    layer = PIL.Image.new("RGBA", (WIDTH, HEIGHT))
    draw = ImageDraw.Draw(layer)
    draw.text((12, 10), f"{playback.name}\n{playback.verdict}", "white", _FONT)
    for left, colour, label in ((12, HUMAN, "human"), (100, DEMONSTRATED, "demonstrated object")):
        draw.rectangle((left, HEIGHT - 24, left + 10, HEIGHT - 14), colour)
        draw.text((left + 16, HEIGHT - 19), label, "white", _FONT, "lm")
    return layer
