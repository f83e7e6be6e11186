from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count, islice, repeat

import numpy as np
import pytest

from tests.photographs import ASTRONAUT, PHOTOS, is_the_astronaut
from tests.reference import random_channel_cascade
from vjface import Detector, detect_files, worker_pool
from vjface.formats.images import load_grey


@contextmanager
def dask_executor():
    from dask.distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client.get_executor()


@pytest.mark.parametrize(
    "start",
    [nullcontext, partial(worker_pool, 2), ThreadPoolExecutor, dask_executor],
    ids=["none", "processes", "threads", "dask"],
)
def test_any_executor_gives_the_same_results_in_order(start):
    detector = Detector(min_size=40, min_score=0)
    with start() as executor:
        missing, *results = detect_files(["missing.jpg", PHOTOS], detector, executor)
    assert missing.error.startswith("missing.jpg: ")
    assert not len(missing.detections)
    assert [result.path for result in results] == sorted(map(str, PHOTOS.iterdir()))
    assert results[-1].size == (512, 600)
    for result in results:
        assert result.error is None
        assert result.detections.boxes.tolist() == detector(result.path).boxes.tolist()


def test_dask_neither_hashes_the_model_nor_takes_two_calls_for_one(monkeypatch):
    from dask.tokenize import tokenize

    def hashed(_):
        pytest.fail("hashing the model for each file takes longer than the search")

    class Tokenizing(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            tokens.add(tokenize(function, *arguments))
            return super().submit(function, *arguments)

    tokens = set()
    monkeypatch.setattr(Detector, "__dask_tokenize__", hashed, raising=False)
    with Tokenizing() as executor:
        list(detect_files(["missing.jpg"] * 2, None, executor))
    assert len(tokens) == 2


def test_small_files_share_a_clusters_calls_within_the_limit():
    class Cluster(Executor):
        def submit(self, function):
            calls.append(future := Future())
            future.set_result(function())
            future.done = lambda: False
            return future

    calls, numbers = [], count()
    results = detect_files((f"{n}.jpg" for n in numbers), None, Cluster(), ahead=100)
    assert next(results).path == "0.jpg"
    assert (len(calls), next(numbers)) == (8, 96)


def test_a_model_that_reads_colour_gets_it():
    cascade = random_channel_cascade(np.random.default_rng(0), [2, 2])
    detector = Detector(cascade, min_size=200, min_score=0)
    (result,) = detect_files(ASTRONAUT, detector)
    scores = result.detections.scores.tolist()
    assert scores == detector(ASTRONAUT).scores.tolist()
    assert scores != detector(load_grey(ASTRONAUT)).scores.tolist()


def test_an_endless_batch_streams():
    with worker_pool(2) as pool:
        results = detect_files(repeat(ASTRONAUT), Detector(min_size=80), pool)
        assert all(is_the_astronaut(result.detections.boxes) for result in islice(results, 3))


def test_a_region_outside_one_image_fails_that_image_only():
    results = detect_files([PHOTOS / "chelsea.jpg", ASTRONAUT], region=(0, 400, 100, 100))
    assert [bool(result.error) for result in results] == [True, False]
