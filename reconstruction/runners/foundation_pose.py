"""Adds FoundationPose's poses to a folder from `bimanual reconstruct --frames-only` that has masks and depth. Not run.

Written against estimater.py of NVlabs/FoundationPose. Run it in that project's environment, with its repository on
PYTHONPATH. Each camera tracks alone, and registers again after a frame in which it has no mask.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import nvdiffrast.torch as dr
import trimesh
from estimater import FoundationPose, PoseRefinePredictor, ScorePredictor
from PIL import Image

LEAST_PIXELS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("mesh", type=Path, help="in metres; give `bimanual reconstruct` the same one with --mesh")
    parser.add_argument("--object", type=int, default=0)
    args = parser.parse_args()
    index = json.loads((args.folder / "cameras.json").read_text(encoding="utf-8"))
    mesh, poses = trimesh.load(args.mesh, force="mesh"), np.full((index["rows"], len(index["cameras"]), 4, 4), np.nan)
    with tempfile.TemporaryDirectory() as scratch:
        estimator = FoundationPose(
            model_pts=mesh.vertices,
            model_normals=mesh.vertex_normals,
            mesh=mesh,
            scorer=ScorePredictor(),
            refiner=PoseRefinePredictor(),
            glctx=dr.RasterizeCudaContext(),
            debug_dir=scratch,
        )
        for v, camera in enumerate(index["cameras"]):
            for row in range(index["rows"]):
                mask_file = args.folder / "masks" / str(args.object) / str(v) / f"{row:06}.png"
                depth_file = args.folder / "depth" / str(v) / f"{row:06}.png"
                if not (mask_file.exists() and depth_file.exists()):
                    continue
                mask, depth = (
                    np.array(Image.open(file).resize(tuple(camera["size"]), Image.NEAREST))
                    for file in (mask_file, depth_file)
                )
                if np.count_nonzero(mask) < LEAST_PIXELS:
                    continue
                rgb = np.array(Image.open(args.folder / "frames" / str(v) / f"{row:06}.jpg"))
                frame = {"K": np.array(camera["matrix"]), "rgb": rgb, "depth": (depth / 1000).astype(np.float32)}
                if row and np.isfinite(poses[row - 1, v]).all():
                    poses[row, v] = estimator.track_one(**frame, iteration=2)
                else:
                    poses[row, v] = estimator.register(**frame, ob_mask=mask > 0, iteration=5)
    (args.folder / "poses").mkdir(exist_ok=True)
    np.savez(args.folder / "poses" / f"{args.object}.npz", camera_from_object=poses)


if __name__ == "__main__":
    main()
