"""How far the windows of an image get, and so what a scan costs."""

from collections.abc import Iterable

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.ranks import scanned_ranks
from vjface.detection.scan import Scanner


def windows_reaching(cascade: Cascade, images: Iterable[np.ndarray]) -> np.ndarray:
    """(depth + 2,) counts over uint8 images.

    They are all the windows scanned, those that reach each stage and look, and those accepted.
    """
    scanner = Scanner(cascade)
    ending = np.zeros(cascade.depth + 2, np.int64)
    for image in images:
        for ranks in scanned_ranks(scanner, image):
            ending += np.bincount((ranks + 1).astype(np.intp), minlength=len(ending))
    return np.cumsum(ending[::-1])[::-1]


def mean_features_per_window(cascade: Cascade, reaching: np.ndarray) -> float:
    """The cost of a scan in features summed, from the counts of `windows_reaching`."""
    features = [sum(len(tree.features) for tree in stage.trees) for stage in cascade.stages]
    return float(reaching[1 : len(features) + 1] @ features / max(reaching[0], 1))
