"""Adds MV-SAM3D's mesh to a folder from `bimanual reconstruct --frames-only` that has masks. Not run.

Written against run_inference_weighted.py of devinli123/MV-SAM3D at abb04b5. Run it in that project's environment.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkout", type=Path, help="MV-SAM3D's repository, with its checkpoints")
    parser.add_argument("--object", type=int, default=0)
    parser.add_argument("--views", type=int, default=8)
    args = parser.parse_args()
    cameras = sorted((args.folder / "masks" / str(args.object)).iterdir(), key=lambda each: int(each.name))
    masks = [file for camera in cameras if Image.open(file := min(camera.glob("*.png"))).getbbox()]
    spread = np.linspace(0, len(masks), min(args.views, len(masks)), endpoint=False).astype(int)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("images", "object"):
            Path(scratch, name).mkdir()
        for number, mask in enumerate(masks[k] for k in spread):
            image = Image.open(args.folder / "frames" / mask.parent.name / f"{mask.stem}.jpg")
            image.save(Path(scratch, "images", f"{number}.png"))
            image.putalpha(Image.open(mask).convert("L").resize(image.size).point(lambda value: 255 * (value > 0)))
            image.save(Path(scratch, "object", f"{number}.png"))
        earlier = set(args.checkout.glob("visualization/**/result.glb"))
        command = [sys.executable, "run_inference_weighted.py", "--input_path", scratch, "--mask_prompt", "object"]
        subprocess.run(command, cwd=args.checkout, check=True)
    (result,) = set(args.checkout.glob("visualization/**/result.glb")) - earlier
    (args.folder / "meshes").mkdir(exist_ok=True)
    shutil.copyfile(result, args.folder / "meshes" / f"{args.object}.glb")


if __name__ == "__main__":
    main()
