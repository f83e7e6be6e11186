import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import vjface
from tests import painted
from tests.training.running import (
    QUICK,
    QUICK_SCENES,
    run,
    stop_in_stage_two,
    train,
)
from vjface.errors import VjfaceError
from vjface.training.progress import StageDone


def interrupted(data, output):
    with pytest.raises(KeyboardInterrupt):
        train(data, output, progress=stop_in_stage_two)


def test_resuming_gives_the_unbroken_cascade_and_spares_the_old_model(data, cascade, tmp_path):
    output = tmp_path / "m.json"
    vjface.save_model(replace(cascade, min_deviation=7), output)
    interrupted(data, output)
    assert vjface.load_model(output).min_deviation == 7
    assert vjface.load_model(tmp_path / "m.partial.json").stages == cascade.stages[:1]
    events = []
    assert train(data, output, resume=True, progress=events.append) == cascade
    assert next(event.number for event in events if isinstance(event, StageDone)) == 2
    assert vjface.load_model(output) == cascade


def test_resuming_with_nothing_saved_starts_afresh(data, cascade, tmp_path):
    assert train(data, tmp_path / "m.json", resume=True) == cascade


def test_resuming_with_other_options_or_data_is_refused_by_name(data, tmp_path):
    output = tmp_path / "m.json"
    interrupted(data, output)
    with pytest.raises(VjfaceError, match="--seed differs"):
        train(data, output, replace(QUICK, seed=5), resume=True)
    other = shutil.copytree(data, tmp_path / "other")
    shutil.copy(other / "backgrounds/1.png", other / "backgrounds/0.png")
    with pytest.raises(VjfaceError, match="--non-faces differs"):
        train(other, output, resume=True)
    (tmp_path / "m.partial.npz").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(VjfaceError, match="damaged"):
        train(data, output, resume=True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_a_stopped_process_leaves_a_usable_model(data, tmp_path, name, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    folders = ["--faces", data / "flags", "--non-faces", data / "backgrounds"]
    command = [sys.executable, "-m", "vjface", "train", *folders, "-o", tmp_path / "m.json"]
    with subprocess.Popen([*command, "--jobs", "2"], stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "m.partial.json").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert vjface.load_model(tmp_path / "m.partial.json").stages
    assert not (tmp_path / "m.json").exists()
    assert name == "SIGKILL" or not list(tmp_path.glob("vjface-*"))


def test_a_channel_model_on_shrunk_pictures_resumes_and_ignores_jobs(tmp_path):
    scenes, output = painted.write_scenes(tmp_path, 10, zoom=7), tmp_path / "m.json"
    keywords = {"scenes": scenes, "options": replace(QUICK_SCENES, max_stages=3)}
    with pytest.raises(KeyboardInterrupt):
        vjface.train(**keywords, output=output, progress=stop_in_stage_two)
    unbroken = vjface.train(**keywords)
    assert vjface.load_model(tmp_path / "m.partial.json").scan.min_size == unbroken.scan.min_size
    assert vjface.train(**keywords, output=output, resume=True, jobs=2) == unbroken


def test_a_second_training_keeps_the_checkpoint_and_points_to_resume(data, tmp_path):
    interrupted(data, tmp_path / "m.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(VjfaceError, match=r"--resume.*start afresh"):
        train(data, tmp_path / "m.json")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_of_two_trainings_at_once_the_second_is_refused(data, tmp_path):
    refusals = []

    def start_another(event):
        if isinstance(event, StageDone):
            refusals.append(run(data, "--resume", "--jobs", 1, "-o", tmp_path / "m.json"))

    model = train(data, tmp_path / "m.json", replace(QUICK, max_stages=1), progress=start_another)
    assert [(r.exit_code, "another training" in r.stderr) for r in refusals] == [(1, True)]
    assert vjface.load_model(tmp_path / "m.json") == model
