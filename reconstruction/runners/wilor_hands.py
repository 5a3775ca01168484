"""Adds WiLoR's hand keypoints to a folder from `bimanual reconstruct --frames-only`. Not run.

Written against demo.py of rolpotamias/WiLoR. Run it in that project's environment, with PYTHONPATH and the working
folder at its checkout, where it looks for MANO.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
import torch
from ultralytics import YOLO
from wilor.datasets.vitdet_dataset import ViTDetDataset
from wilor.models import load_wilor
from wilor.utils import recursive_to
from wilor.utils.renderer import cam_crop_to_full


def image_keypoints(model, config, image: np.ndarray, boxes: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(N, 21, 2) pixels. The model sees a left hand mirrored, so its x is turned back."""
    crops = ViTDetDataset(config, image, boxes, right, rescale_factor=2.0)
    batch = recursive_to(torch.utils.data.default_collate([crops[n] for n in range(len(boxes))]), "cuda")
    output = model(batch)
    sign, size = (2 * batch["right"] - 1).float(), batch["img_size"].float()
    camera, joints = output["pred_cam"].clone(), output["pred_keypoints_3d"].clone()
    camera[:, 1] *= sign
    joints[..., 0] *= sign[:, None]
    focal = config.EXTRA.FOCAL_LENGTH / config.MODEL.IMAGE_SIZE * size.max()
    joints += cam_crop_to_full(camera, batch["box_center"].float(), batch["box_size"].float(), size, focal)[:, None]
    return (focal * joints[..., :2] / joints[..., 2:] + size[:, None] / 2).cpu().numpy()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", type=Path, default=Path("pretrained_models"))
    args = parser.parse_args()
    index = json.loads((args.folder / "cameras.json").read_text(encoding="utf-8"))
    model, config = load_wilor(
        checkpoint_path=str(args.weights / "wilor_final.ckpt"), cfg_path=str(args.weights / "model_config.yaml")
    )
    model, detector = model.to("cuda").eval(), YOLO(str(args.weights / "detector.pt")).to("cuda")
    (args.folder / "hands").mkdir(exist_ok=True)
    for view in range(len(index["cameras"])):
        rows, pixels, confidence, right = [], [], [], []
        for file in sorted((args.folder / "frames" / str(view)).glob("*.jpg")):
            image = cv2.imread(str(file))
            if len(boxes := detector(image, conf=0.3, verbose=False)[0].boxes.cpu().numpy()):
                rows += [int(file.stem)] * len(boxes)
                pixels += list(image_keypoints(model, config, image, boxes.xyxy, boxes.cls))
                confidence += list(boxes.conf)
                right += list(boxes.cls)
        pixels = np.reshape(pixels, (-1, 21, 2))
        np.savez(args.folder / "hands" / f"{view}.npz", row=rows, pixels=pixels, confidence=confidence, right=right)


if __name__ == "__main__":
    main()
