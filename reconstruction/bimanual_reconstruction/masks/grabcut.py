"""The segmenter that needs no weights: a graph cut on colours. It suits objects that stand out."""

import cv2
import numpy as np

from bimanual_core.video import Image
from bimanual_reconstruction.views import Box, Map, Mask, largest_blob, window_around

LONGEST_PX = 240


def grabcut(image: Image, box: Box, hint: Map | None = None) -> list[Mask]:
    corners, mask = np.reshape(box, (2, 2)), np.zeros(image.shape[:2], bool)
    side, size = float(np.ptp(corners, axis=0).max()), (image.shape[1], image.shape[0])
    window, inner = window_around(corners, 0.3 * side + 8, size), window_around(corners, 0.04 * side + 2, size)
    if not window or not inner:
        return [mask]
    labels = np.full(image.shape[:2], cv2.GC_BGD, np.uint8)
    labels[inner] = cv2.GC_PR_FGD if hint is None else np.where(hint[inner] > 0.5, cv2.GC_PR_FGD, cv2.GC_PR_BGD)
    shrink = min(1.0, LONGEST_PX / side)
    piece = cv2.resize(image[window], None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    small = cv2.resize(labels[window], piece.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if min(np.count_nonzero(small == cv2.GC_PR_FGD), np.count_nonzero(small != cv2.GC_PR_FGD)) < 20:
        return [mask]
    cv2.setRNGSeed(0)
    cv2.grabCut(piece, small, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_MASK)
    mask[window] = cv2.resize((small == cv2.GC_PR_FGD).astype(np.float32), mask[window].shape[::-1]) > 0.5
    return [largest_blob(mask)]
