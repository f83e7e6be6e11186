from itertools import islice

import numpy as np

from vjface.boosting.ferns import BINS, boost_ferns


def scores(ferns, bins):
    total = 0
    for features, cuts, votes in ferns:
        answers = bins[features] >= cuts[:, None]
        total += votes[2 ** np.arange(len(cuts))[::-1] @ answers]
    return total


def samples(rng):
    """Objects have one of two features high, and not both: no sum of stumps tells them."""
    bins = rng.integers(BINS, size=(10, 4000), dtype=np.uint8)
    return bins, np.where((bins[3] >= 11) ^ (bins[7] >= 5), 1, -1).astype(np.int8)


def test_ferns_learn_how_features_go_together_despite_wrong_labels():
    rng = np.random.default_rng(0)
    bins, labels = samples(rng)
    labels[::20] *= -1
    ferns = list(islice(boost_ferns(bins, labels, rng), 10))
    unseen, truth = samples(rng)
    assert np.mean(np.sign(scores(ferns, unseen)) == truth) > 0.99


def test_the_classes_weigh_the_same_however_many_they_are():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.array([1, -1], np.int8), [100, 3000])
    bins = np.zeros((3, len(labels)), np.uint8)
    assert abs(scores(islice(boost_ferns(bins, labels, rng), 3), bins)).max() < 1e-3
