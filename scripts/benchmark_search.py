"""How much of the exact search's edge the default shortlist finds, and how long each takes.

    python scripts/benchmark_search.py FACES NON_FACES

Both folders hold crops, such as cbcl/train/face and cbcl/train/non-face. One classifier is
boosted with the shortlist at 24x24; both searches get the same weights at the measured rounds.
"""

import argparse
import time
from itertools import islice

import numpy as np

from vjface.cascade import Cascade
from vjface.formats.folders import find_images
from vjface.formats.images import load_grey
from vjface.training.adaboost import boost_stumps, starting_weights
from vjface.training.samples import reserve
from vjface.training.scratch import scratch_space
from vjface.training.search import exact_search
from vjface.training.shortlist import ShortlistSearch
from vjface.training.space import FeatureSpace
from vjface.training.stumps import LEAST_ERROR
from vjface.windows import crop_window

ROUNDS = (10, 100, 300)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces")
    parser.add_argument("non_faces")
    parser.add_argument("--repeats", type=int, default=3, help="rounds measured from each of those")
    arguments = parser.parse_args()
    cascade = Cascade((24, 24), (0, 0, 24, 24), ())
    faces, others = (
        [crop_window(load_grey(path), cascade, 0) for path in find_images(folder)]
        for folder in (arguments.faces, arguments.non_faces)
    )
    labels = np.repeat([1, -1], [len(faces), len(others)])
    measured = {first + i: first for first in ROUNDS for i in range(arguments.repeats)}
    shares = {first: [] for first in ROUNDS}
    seconds = {"shortlist": [], "exact": []}

    with scratch_space() as scratch:
        samples = reserve(scratch, cascade.window, len(labels)).filled(np.array(faces + others))
        searches = {
            "shortlist": ShortlistSearch(
                samples,
                LEAST_ERROR,
                FeatureSpace(cascade.window, narrow=True),
                np.random.default_rng(0),
            ),
            "exact": exact_search(samples, LEAST_ERROR),
        }

        def timed(name, weights):
            start = time.process_time()
            stump = searches[name](weights)
            seconds[name].append(time.process_time() - start)
            return stump

        def search(weights):
            first = measured.get(len(seconds["shortlist"]))
            stump = timed("shortlist", weights)
            if first:
                shares[first].append(stump.edge / timed("exact", weights).edge)
            return stump

        weights = starting_weights(labels, np.zeros(len(labels)))
        list(islice(boost_stumps(labels, weights, search, samples.votes), max(measured) + 1))

    for first, values in shares.items():
        print(f"round {first}: {np.mean(values):.1%} of the best edge")
    for name, values in seconds.items():
        print(f"{name}: {np.mean(values):.3f} s a round on {len(labels):,} samples, one core")


if __name__ == "__main__":
    main()
