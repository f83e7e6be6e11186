"""Arithmetic on uint8 pixels that never widens them, and so is several times as fast."""

import numpy as np


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """|one - other|."""
    apart = np.maximum(one, other)
    apart -= np.minimum(one, other)
    return apart


def mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean of two arrays, rounded down."""
    middle = np.bitwise_xor(first, second, order="C")
    middle >>= 1
    middle += first & second
    return middle


def halved(pixels: np.ndarray) -> np.ndarray:
    """The means of the whole 2x2 cells of (..., H, W) pixels."""
    height, width = pixels.shape[-2] // 2 * 2, pixels.shape[-1] // 2 * 2
    pairs = mean(pixels[..., 0:height:2, :width], pixels[..., 1:height:2, :width]).view(np.uint16)
    # This rounds up, as `mean` rounds down, so that halving does not darken the image.
    return ((pairs >> 8) + (pairs & 255) + 1 >> 1).astype(np.uint8)


def fill_padded(padded: np.ndarray, pixels: np.ndarray, border: int) -> None:
    """Put `pixels` at `border` from the top left, and repeat their edges: a quick `np.pad`."""
    pixels = pixels[: len(padded) - border, : padded.shape[1] - border]
    bottom, right = border + len(pixels), border + pixels.shape[1]
    rows = padded[border:bottom]
    rows[:, border:right] = pixels
    rows[:, :border], rows[:, right:] = pixels[:, :1], pixels[:, -1:]
    padded[:border], padded[bottom:] = rows[0], rows[-1]
