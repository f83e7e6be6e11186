"""How much of the exact search's edge the default shortlist finds, and how long each takes.

    python scripts/benchmark_search.py FACES NON_FACES

Both folders hold crops, such as cbcl/train/face and cbcl/train/non-face. One classifier is
boosted with the shortlist at 24x24; both searches get the same weights at the measured rounds.
"""

import argparse
import time
from itertools import islice

import numpy as np

from vjface.boosting.adaboost import boost, starting_weights
from vjface.cascade import Cascade
from vjface.crops import crop_window
from vjface.formats.folders import find_images
from vjface.formats.images import load_grey
from vjface.training.scratch import scratch_space
from vjface.training.search.criteria import LEAST_ERROR
from vjface.training.search.exact import exact_search
from vjface.training.search.samples import reserve
from vjface.training.search.shortlist import ShortlistSearch
from vjface.training.search.spaces import FeatureSpace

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
        samples = reserve(scratch, cascade, len(labels)).filled(np.array(faces + others))
        searches = {
            "shortlist": ShortlistSearch(
                samples,
                LEAST_ERROR,
                FeatureSpace(cascade.window),
                np.random.default_rng(0),
            ),
            "exact": exact_search(samples, LEAST_ERROR),
        }

        def timed(name, weights):
            start = time.process_time()
            stump = searches[name](labels * weights)
            seconds[name].append(time.process_time() - start)
            votes = samples.votes(stump)
            return votes, 0.5 - weights[np.sign(votes) != labels].sum()

        def learn(weights):
            first = measured.get(len(seconds["shortlist"]))
            votes, edge = timed("shortlist", weights)
            if first:
                shares[first].append(edge / timed("exact", weights)[1])
            return None, votes

        weights = starting_weights(labels, np.zeros(len(labels)))
        list(islice(boost(labels, weights, learn), max(measured) + 1))

    for first, values in shares.items():
        print(f"round {first}: {np.mean(values):.1%} of the best edge")
    for name, values in seconds.items():
        print(f"{name}: {np.mean(values):.3f} s a round on {len(labels):,} samples, one core")


if __name__ == "__main__":
    main()
