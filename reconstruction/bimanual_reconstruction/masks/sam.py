"""The default segmenter: SAM 2.1, on a crop around the box."""

from functools import cached_property
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from bimanual_core.errors import InputError
from bimanual_core.video import Image
from bimanual_reconstruction.views import Box, Map, Mask, window_around

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE_PX = 512
"""Half the side that it was trained at, and five times as fast. On a crop, the object is large all the same."""
WIDER = 0.15
MEAN, SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_INSTEAD = "or use --segmenter grabcut, which needs no model"


class Sam:
    def __init__(self, model: str = MODEL) -> None:
        if missing := [name for name in ("torch", "transformers") if not find_spec(name)]:
            cause = f"finding the objects in the first frame needs {' and '.join(missing)}"
            raise InputError("SAM 2.1", cause, f"Run pip install 'bimanual[masks]', {_INSTEAD}")
        self._name = model

    def __call__(self, image: Image, box: Box, hint: Map | None = None) -> list[Mask]:
        import torch

        corners = np.reshape(box, (2, 2))
        half = 0.9 * float(np.ptp(corners, axis=0).max()) + 16
        window = window_around(corners.mean(0)[None], half, (image.shape[1], image.shape[0]))
        if not window:
            return [np.zeros(image.shape[:2], bool)]
        size = image[window].shape[1::-1]
        pixels = (cv2.resize(image[window], (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC) / 255 - MEAN) / SPREAD
        prompt = (corners - (window[1].start, window[0].start)) * SIDE_PX / size
        # A box that is too small cuts the object off, and a second one costs next to nothing.
        wider = prompt + np.array([[-1], [1]]) * WIDER * np.ptp(prompt, axis=0).mean()
        with torch.inference_mode():
            answer = self._model(
                pixel_values=torch.tensor(pixels).float().permute(2, 0, 1)[None],
                input_boxes=torch.tensor(np.array([prompt, wider])).float().reshape(1, 2, 4),
                multimask_output=True,
            )
        logits = answer.pred_masks.flatten(0, 2)[answer.iou_scores.flatten().argsort(descending=True)].numpy()
        masks = np.zeros((len(logits), *image.shape[:2]), bool)
        for mask, each in zip(masks, logits, strict=True):
            mask[window] = cv2.resize(each, size) > 0
        return list(masks)

    @cached_property
    def _model(self) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.Sam2Config.from_pretrained(self._name)
            config.prompt_encoder_config.image_size = SIDE_PX
            config.vision_config.backbone_feature_sizes = [[SIDE_PX // stride] * 2 for stride in (4, 8, 16)]
            return transformers.Sam2Model.from_pretrained(self._name, config=config).eval()
        except OSError as error:
            cause = f"its weights cannot be loaded ({str(error).splitlines()[0]:.200})"
            raise InputError(self._name, cause, f"Connect once, so that they can be downloaded, {_INSTEAD}") from error
