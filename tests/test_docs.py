"""The documented commands and programs work, and the help describes what exists."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

from tests.photographs import ROOT, is_the_astronaut, run_process
from vjface.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = main.list_commands(click.Context(main))

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    shutil.copytree(ROOT / "data", folder / "data")
    faces = [sys.executable, ROOT / "scripts" / "demo_faces.py", folder / "demo-output" / "faces"]
    run_process(faces, check=True)
    return folder


@pytest.fixture
def _in_checkout(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "checkout"))


def command_named(name):
    return main.get_command(click.Context(main), name)


def commands_in(text):
    """The words after `vjface` of each line that starts with it, up to any pipe or redirection."""
    lines = re.findall(r"^\s*(?:\$ )?vjface ([^|>\n]*)", text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def code_blocks(page, languages):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return "\n".join(code for language, code in blocks if language in languages)


def inputs_of(words):
    """The files that a command reads. Raises if it has an option that does not exist."""
    with command_named(words[0]).make_context(words[0], words[1:]) as context:
        choices = [each.name for each in context.command.params if each.type.name == "choice"]
        others = {"output", "target", "draw", "crops", *choices}
        read = [value for name, value in context.params.items() if name not in others]
    values = [each for value in read for each in (value if isinstance(value, tuple) else [value])]
    return [value for value in values if isinstance(value, str | Path) and value != "bundled"]


@every_page
@pytest.mark.usefixtures("_in_checkout")
def test_commands_are_valid_and_run_where_their_inputs_exist(page):
    ran = []
    commands = commands_in(code_blocks(page, ("sh", "bash", "console", "")))
    for words in commands:
        if "--help" in words or all(Path(name).exists() for name in inputs_of(words)):
            result = CliRunner().invoke(main, words, catch_exceptions=False)
            assert result.exit_code == 0, f"{words}: {result.stderr}"
            ran.append(words)
    if page.name == "commands.md":
        assert ran == commands
        assert {words[0] for words in ran} == set(COMMANDS)


@every_page
@pytest.mark.usefixtures("_in_checkout")
def test_programs_compile_and_run_if_they_use_the_samples(page):
    program = code_blocks(page, ("python",))
    compile(program, page.name, "exec")
    if "data/photos" in program and page.name != "method.md":  # That has a test of its own.
        Path("example.py").write_text(program, "utf-8")
        result = run_process([sys.executable, "example.py"])
        assert result.returncode == 0, result.stderr


@pytest.mark.usefixtures("_in_checkout")
def test_the_tutorial_is_short_prints_what_it_says_and_finds_the_face(capsys):
    program, names = code_blocks(ROOT / "docs" / "method.md", ("python",)), {}
    assert len([line for line in program.splitlines() if line]) < 40
    exec(program, names)
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", program)
    assert is_the_astronaut(4 * np.array([[2 * names["column"], 2 * names["row"], 25, 25]]))


@every_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_documented(name):
    manual = "\n".join(page.read_text("utf-8") for page in PAGES)
    options = [each for each in command_named(name).params if isinstance(each, click.Option)]
    spellings = [option.opts + option.secondary_opts for option in options]
    assert [words for words in spellings if not any(word in manual for word in words)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_defaults_and_a_valid_example(name):
    text = CliRunner().invoke(main, [name, "--help"]).stdout
    examples = commands_in(text)
    assert examples
    for words in examples:
        assert words[0] == name
        inputs_of(words)
    if name in ("detect", "train", "eval"):
        assert "[default: " in text


def test_evaluate_is_another_spelling_of_eval():
    assert command_named("evaluate") is command_named("eval")


def test_the_demo_trains_detects_and_evaluates():
    script = (ROOT / "scripts" / "demo").read_text().replace("show vjface", "vjface")
    commands = commands_in(script)
    assert {"train", "detect", "eval"} <= {words[0] for words in commands}
    assert all(inputs_of(words) for words in commands)
