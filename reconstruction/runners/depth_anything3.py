"""Adds Depth Anything 3's metric depth to a folder from `bimanual reconstruct --frames-only`. Not run.

Written against src/depth_anything_3/api.py of ByteDance-Seed/Depth-Anything-3. Run it in that project's environment.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from depth_anything_3.api import DepthAnything3
from PIL import Image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="depth-anything/DA3-LARGE")
    parser.add_argument("--resolution", type=int, default=504)
    args = parser.parse_args()
    index = json.loads((args.folder / "cameras.json").read_text(encoding="utf-8"))
    if len({tuple(camera["size"]) for camera in index["cameras"]}) > 1:
        parser.error("the model crops views of different sizes, so all cameras must have one size")
    model = DepthAnything3.from_pretrained(args.model).to("cuda")
    for row in range(index["rows"]):
        files = {v: args.folder / "frames" / str(v) / f"{row:06}.jpg" for v in range(len(index["cameras"]))}
        present = [v for v, file in files.items() if file.exists()]
        if len(present) < 3:  # The scale comes from aligning the cameras' positions.
            continue
        prediction = model.inference(
            [str(files[v]) for v in present],
            extrinsics=np.array([index["cameras"][v]["camera_from_world"] for v in present], np.float32),
            intrinsics=np.array([index["cameras"][v]["matrix"] for v in present], np.float32),
            align_to_input_ext_scale=True,
            process_res=args.resolution,
        )
        for v, metres in zip(present, prediction.depth, strict=True):
            (target := args.folder / "depth" / str(v)).mkdir(parents=True, exist_ok=True)
            millimetres = np.where((metres > 0) & (metres < 65), np.round(1000 * metres), 0).astype(np.uint16)
            Image.fromarray(millimetres).save(target / f"{row:06}.png")


if __name__ == "__main__":
    main()
