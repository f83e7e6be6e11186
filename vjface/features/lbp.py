"""Local binary patterns: which cells of a 3x3 grid are at least as light as its centre.

A feature's one rectangle is the whole grid. Its value is a code from 0 to 255, and its node tests
a set of codes (Liao, Zhu, Lei, Zhang and Li, "Learning multi-scale block local binary patterns for
face recognition", 2007). OpenCV trains such cascades; vjface only runs them.
"""

from collections.abc import Sequence

import numpy as np

from vjface.features.rectangles import Feature, Rectangle, feature_sums

CODES = 256
# What each cell adds to the code: clockwise from the top left, as in OpenCV.
BITS = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]], np.uint8)


def cells(feature: Feature) -> list[Rectangle]:
    """The feature's nine cells, row by row."""
    ((x, y, width, height, _),) = feature.rectangles
    width, height = width // 3, height // 3
    return [Rectangle(x + i * width, y + j * height, width, height, 1) for j, i in np.ndindex(3, 3)]


def codes(patches: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """(N, K) codes of K features on (N, 1, h, w) patches.

    >>> lit_on_the_right = np.array([[[[0, 0, 9], [0, 5, 9], [0, 0, 9]]]])
    >>> codes(lit_on_the_right, [Feature((Rectangle(0, 0, 3, 3, 1),))]).tolist()
    [[56]]
    """
    parts = [Feature((cell,)) for feature in features for cell in cells(feature)]
    sums = feature_sums(patches, parts).reshape(len(patches), len(features), 9)
    centres = sums[..., 4:5]
    return (sums >= centres) @ BITS.ravel()


def members(code_set: float) -> np.ndarray:
    """A set of codes, which is a whole number whose bit c stands for code c, as a (256,) mask."""
    packed = np.frombuffer(int(code_set).to_bytes(CODES // 8, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(bool)
