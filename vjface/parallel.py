"""Worker processes, and an ordered map that works on any Executor."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any
lazy from multiprocessing.connection import Connection

from vjface.allocator import reusing_memory
from vjface.errors import OptionError, VjfaceError

_GROUP_BYTES = 1 << 20


@contextmanager
def worker_pool(jobs: int | None = None) -> Iterator[Executor]:
    """An Executor of `jobs` processes, by default one a core. One job runs in this process.

    So does any number in a worker of another pool, which Python does not allow children.
    Leaving the block ends the workers at once, whatever they are doing. So does the death of
    this process. A call whose worker dies raises VjfaceError.
    """
    jobs = (os.process_cpu_count() or 1) if jobs is None else jobs
    if jobs < 1:
        raise OptionError(f"--jobs must be at least 1, not {jobs}")
    if jobs == 1 or multiprocessing.current_process().daemon:
        yield _InlineExecutor()
        return
    pool = _ProcessPool(jobs)
    try:
        # Workers inherit this, so Ctrl-C cannot make one print a traceback while it starts up.
        with handling(signal.SIGINT, signal.SIG_IGN):
            for _ in range(jobs):
                pool.start_worker()
        yield pool
    finally:
        pool.kill()


def ordered_map[Item, Result](
    executor: Executor | None,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int = 16,
    weight: Callable[[Item], int] = lambda _: 1,
) -> Generator[Result]:
    """Yield `function(item)` in order, waiting while `ahead` calls, by `weight`, are in flight.

    Unlike `Executor.map` it reads `items` only as needed. Closing it cancels the waiting calls.
    """
    if executor is None or isinstance(executor, _InlineExecutor):
        yield from map(function, items)
        return
    in_flight: deque[tuple[Future[Result], int]] = deque()
    load = 0
    try:
        for item in items:
            in_flight.append((executor.submit(_Call(function, item)), weight(item)))
            load += weight(item)
            while in_flight and (load >= ahead or in_flight[0][0].done()):
                future, done = in_flight.popleft()
                load -= done
                yield future.result()
        while in_flight:
            yield in_flight.popleft()[0].result()
    finally:
        for future, _ in in_flight:
            future.cancel()


def grouped[Item](
    items: Iterable[Item], most: int, bytes_of: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Up to `most` small items share a call. A large one fills its own, so workers stay level."""
    group: list[Item] = []
    size = 0
    for item in items:
        group.append(item)
        with suppress(OSError):  # Whatever loads the file reports it.
            size += bytes_of(item)
        if len(group) >= most or size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def calls_are_cheap(executor: Executor | None) -> bool:
    """True of threads and of `worker_pool`. A cluster spends milliseconds on each call."""
    return executor is None or isinstance(executor, _InlineExecutor | ThreadPoolExecutor)


@contextmanager
def handling(number: signal.Signals, handler: Any) -> Iterator[None]:
    """Set a signal's handler for a block. Off the main thread, which cannot, do nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, usual)


class _Call[Item, Result]:
    def __init__(self, function: Callable[[Item], Result], item: Item) -> None:
        self._function, self._item = function, item

    def __call__(self) -> Result:
        with reusing_memory():
            return self._function(self._item)

    def __dask_tokenize__(self) -> str:
        # Or Dask would hash the whole model for each call, and reuse results for a changed file.
        return os.urandom(16).hex()


class _InlineExecutor(Executor):
    def submit[Result](
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future:
        future: Future[Result] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class _ProcessPool(ThreadPoolExecutor):
    """Threads that each hand a call to an idle process, over that process's own pipe.

    ProcessPoolExecutor shares one pipe, and hangs if a worker is killed halfway through a reply.
    """

    def __init__(self, jobs: int) -> None:
        super().__init__(jobs)
        self._workers: list[tuple[multiprocessing.Process, Connection]] = []
        self._idle: SimpleQueue[Connection] = SimpleQueue()

    def start_worker(self) -> None:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.Process(target=_serve, args=(theirs,), daemon=True)
        with theirs:
            process.start()
        self._workers.append((process, ours))
        self._idle.put(ours)

    def submit[Result](
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future:
        return super().submit(self._call_worker, (function, args, kwargs))

    def kill(self) -> None:
        for process, _ in self._workers:
            process.kill()
        self.shutdown(cancel_futures=True)
        for process, connection in self._workers:
            process.join()
            connection.close()

    def _call_worker(self, call: tuple) -> Any:
        connection = self._idle.get()
        try:
            connection.send(call)
            result, failure_trace = connection.recv()
        except EOFError, OSError:
            raise VjfaceError(
                "a worker process died; if memory ran out, try fewer --jobs"
            ) from None
        finally:
            self._idle.put(connection)
        if failure_trace:
            raise result from RuntimeError(f"in a worker process:\n{failure_trace}")
        return result


def _serve(connection: Connection) -> None:
    """A worker's life: answer calls until the parent kills it or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            _answer(connection, *connection.recv())


def _answer(connection: Connection, function: Callable, args: tuple, kwargs: dict) -> None:
    try:
        connection.send((function(*args, **kwargs), None))
    except Exception as error:
        connection.send((error, traceback.format_exc()))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
