"""The command as a whole process: signals, pipes, terminals and limits."""

import fcntl
import os
import pty
import resource
import signal
import struct
import subprocess
import sys
import termios
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from PIL import Image

from tests.photographs import ASTRONAUT, PHOTOS, VJFACE, run_process
from vjface.parallel import handling


@pytest.fixture(autouse=True)
def _buffered_output(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture
def _hangups_heeded():
    """Commands would inherit an ignored SIGHUP from tests that run under nohup."""
    with handling(signal.SIGHUP, signal.SIG_DFL):
        yield


def with_start_method(method):
    choose = f"import multiprocessing; multiprocessing.set_start_method({method!r})"
    return [sys.executable, "-c", f"{choose}; from vjface.cli import main; main()"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def long_batch(*options, command=VJFACE):
    """Start a batch that takes minutes. On leaving, it must end, and all its workers with it."""
    words = [*command, "detect", *[ASTRONAUT.name] * 10_000, "--jobs", "2", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(words, cwd=PHOTOS, start_new_session=True, **pipes) as batch:
        try:
            if "-o" in options:
                wait_until(lambda: len(batch.children()) >= 2)
            else:
                batch.stdout.readline()
            workers = batch.children()
            yield batch
            batch.wait(120)
            wait_until(lambda: all(map(has_ended, workers)))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(batch.pid, signal.SIGKILL)


def test_a_closed_pipe_ends_quietly():
    with long_batch() as batch:
        batch.stdout.close()
        assert batch.stderr.read() == ""


def test_it_runs_without_stdout_and_stderr(tmp_path):
    command = [*VJFACE, "detect", PHOTOS, "-o", tmp_path / "out.csv"]
    assert run_process(command, preexec_fn=lambda: os.closerange(1, 3)).returncode == 0
    assert "astronaut" in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_ctrl_c_ends_quietly(method):
    with long_batch(command=with_start_method(method)) as batch:
        os.killpg(batch.pid, signal.SIGINT)
        assert batch.stderr.read().strip() == ""
        assert batch.wait() == 130


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.usefixtures("_hangups_heeded")
def test_stopping_leaves_earlier_results_whole(tmp_path, stop):
    (tmp_path / "out.csv").write_text("earlier")
    with long_batch("-o", tmp_path / "out.csv") as batch:
        wait_until(lambda: any(path.stat().st_size > 9 for path in tmp_path.iterdir()))
        os.killpg(batch.pid, stop)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_nohup_still_works():
    with handling(signal.SIGHUP, signal.SIG_IGN), long_batch() as batch:
        os.killpg(batch.pid, signal.SIGHUP)
        assert all(batch.stdout.readline() for _ in range(5))
        batch.terminate()
        assert batch.wait() == 143


def test_stopping_leaves_only_whole_pictures(tmp_path):
    with long_batch("--draw", tmp_path) as batch:
        batch.terminate()
    assert {path.name.partition(".")[2] for path in tmp_path.iterdir()} == {"boxes.jpg"}


@pytest.mark.parametrize("stream", ["stdout", "numbered"])
def test_results_are_appended_to_a_stream_that_the_shell_opened(tmp_path, stream):
    (log := tmp_path / "log").write_text("old\n")
    with log.open("a") as file:
        name = "/dev/stdout" if stream == "stdout" else f"/dev/fd/{file.fileno()}"
        options = {"stdout": file} if stream == "stdout" else {"pass_fds": [file.fileno()]}
        subprocess.run([*VJFACE, "detect", ASTRONAUT, "-o", name], check=True, **options)
    assert [line.split()[0] for line in log.read_text().splitlines()[:2]] == ["old", "image"]


def test_a_piped_picture_is_searched_and_drawn_by_a_worker(tmp_path):
    command = [*VJFACE, "detect", "/dev/stdin", ASTRONAUT, "--draw", tmp_path, "--jobs", 2]
    result = run_process(command, input=ASTRONAUT.read_bytes(), encoding=None)
    _, piped, named = result.stdout.splitlines()
    assert piped.split()[-5:] == named.split()[-5:]
    assert Image.open(tmp_path / "stdin.boxes.png").size == (512, 512)


def test_a_killed_parent_leaves_no_workers():
    with long_batch() as batch:
        assert len(batch.children()) >= 2
        batch.kill()


def test_a_killed_worker_is_one_line():
    with long_batch(command=with_start_method("fork")) as batch:
        batch.children()[0].kill()
        (line,) = batch.stderr.read().splitlines()
        assert "worker process died" in line
        assert batch.wait() == 1


def test_spawned_workers_give_the_same_results_and_pictures(tmp_path):
    arguments = ["detect", PHOTOS, "--draw", tmp_path, "--jobs"]
    spawned = run_process([*with_start_method("spawn"), *arguments, 2])
    assert (spawned.returncode, spawned.stderr, len(list(tmp_path.iterdir()))) == (0, "", 4)
    assert spawned.stdout == run_process([*VJFACE, *arguments, 1]).stdout


def run_on_full_disk(*arguments, **options):
    return run_process(
        [*VJFACE, "detect", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        **options,
    )


@pytest.mark.parametrize("option", ["-o", "--draw"])
def test_a_full_disk_leaves_no_half_written_file(tmp_path, option):
    result = run_on_full_disk(ASTRONAUT, option, tmp_path / "out")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "cannot write" in line
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_a_full_disk_behind_stdout_is_one_line(tmp_path):
    with (tmp_path / "out").open("w") as file:
        pipes = {"capture_output": False, "stdout": file, "stderr": subprocess.PIPE}
        result = run_on_full_disk(ASTRONAUT, **pipes)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_an_image_past_the_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    (tmp_path / "vast.ppm").write_bytes(b"P6 20000 20000 255\n")
    result = run_process([*VJFACE, "detect", tmp_path], preexec_fn=cap)
    (line,) = result.stderr.splitlines()
    assert "vast.ppm" in line and "250 megapixels" in line


def test_a_terminal_shows_progress():
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([*VJFACE, "detect", PHOTOS], stdout=subprocess.PIPE, stderr=terminal, check=True)
    assert b"0/4" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_written_as_it_is(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / os.fsdecode(b"caf\xe9.png"))
    result = run_process([*VJFACE, "detect", tmp_path, "--format", "csv"], encoding=None)
    assert b"caf\xe9.png" in result.stdout
