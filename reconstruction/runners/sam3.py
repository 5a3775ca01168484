"""Adds SAM 3's masks to a folder from `bimanual reconstruct --frames-only`. Not run: its weights are gated.

Written against Sam3TrackerVideoModel in transformers 5.27. Needs torch, torchvision and transformers.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import Sam3TrackerVideoModel, Sam3TrackerVideoProcessor


def follow(model, processor, files: list[Path], **prompt) -> Iterator[np.ndarray]:
    """The mask in each image, from a prompt on the first."""
    session = processor.init_video_session(
        inference_device=model.device, inference_state_device="cpu", video_storage_device="cpu", dtype=model.dtype
    )
    for number, file in enumerate(files):
        image = Image.open(file).convert("RGB")
        size = image.height, image.width
        if number == 0:
            processor.add_inputs_to_inference_session(session, 0, obj_ids=1, original_size=size, **prompt)
        pixels = processor(images=image, return_tensors="pt").pixel_values[0]
        logits = model(inference_session=session, frame=pixels).pred_masks
        yield processor.post_process_masks([logits], original_sizes=[size])[0][0, 0].cpu().numpy()


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("box", help="X0,Y0,X1,Y1 in the first frame of --camera, as that folder has it")
    parser.add_argument("--camera", type=int, default=0)
    parser.add_argument("--object", type=int, default=0)
    parser.add_argument("--model", default="facebook/sam3")
    args = parser.parse_args()
    model = Sam3TrackerVideoModel.from_pretrained(args.model).to("cuda", torch.bfloat16)
    processor = Sam3TrackerVideoProcessor.from_pretrained(args.model)
    cameras = sorted(
        (args.folder / "frames").iterdir(), key=lambda each: (int(each.name) < args.camera, int(each.name))
    )
    videos = [sorted(camera.glob("*.jpg")) for camera in cameras]
    # As in the paper, the first frames of all cameras are one video, which carries the prompt around the ring.
    box = [float(number) for number in args.box.split(",")]
    firsts = list(follow(model, processor, [video[0] for video in videos], input_boxes=[[box]]))
    for camera, video, first in zip(cameras, videos, firsts, strict=True):
        (target := args.folder / "masks" / str(args.object) / camera.name).mkdir(parents=True, exist_ok=True)
        for file, mask in zip(video, follow(model, processor, video, input_masks=first), strict=True):
            Image.fromarray(mask).save(target / f"{file.stem}.png")


if __name__ == "__main__":
    main()
