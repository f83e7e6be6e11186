import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest

from vjface import OptionError, VjfaceError
from vjface.parallel import ordered_map, worker_pool


def slower_first(number):
    time.sleep(0.02 if number % 3 == 0 else 0)
    return number * number


def die_while_replying(size):
    threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGKILL)).start()
    return bytes(size)


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_keep_their_order(jobs):
    with worker_pool(jobs) as pool:
        assert list(ordered_map(pool, slower_first, range(9), ahead=4)) == [n * n for n in range(9)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_calls_own_error_comes_back_and_the_pool_goes_on(jobs):
    with worker_pool(jobs) as pool:
        with pytest.raises(FileNotFoundError):
            pool.submit(os.stat, "no such file").result()
        assert list(pool.map(abs, [-1, -2, -3])) == [1, 2, 3]


def test_an_endless_input_is_read_only_a_little_ahead():
    numbers = count()
    with ThreadPoolExecutor(2) as pool:
        assert list(islice(ordered_map(pool, slower_first, numbers, ahead=5), 3)) == [0, 1, 4]
    assert next(numbers) <= 3 + 5


def test_a_dead_worker_is_an_error():
    with worker_pool(2) as pool, pytest.raises(VjfaceError, match="worker process died"):
        list(ordered_map(pool, os._exit, [1] * 10))


def test_a_worker_killed_in_the_middle_of_a_reply_is_an_error():
    with worker_pool(2) as pool, pytest.raises(VjfaceError, match="worker process died"):
        list(ordered_map(pool, die_while_replying, [50_000_000] * 20, ahead=2))


def test_leaving_the_pool_ends_busy_workers():
    with worker_pool(2) as pool:
        futures = [pool.submit(time.sleep, 3600) for _ in range(5)]
    assert all(future.done() for future in futures)
    assert not multiprocessing.active_children()


def squares_in_a_pool(numbers):
    with worker_pool(2) as pool:
        return list(ordered_map(pool, slower_first, numbers))


def test_a_pool_inside_another_pools_worker_runs_there():
    with multiprocessing.Pool(1) as outer:
        assert outer.apply(squares_in_a_pool, [[2, 3]]) == [4, 9]


def test_no_jobs_is_refused():
    with pytest.raises(OptionError, match="--jobs"), worker_pool(0):
        pass
