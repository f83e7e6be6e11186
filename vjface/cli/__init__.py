"""The `vjface` command: finds each subcommand, and turns failures into one line and an exit."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from vjface.cli.common import say_error
from vjface.errors import OptionError, VjfaceError
from vjface.parallel import handling

_MODULES = {
    "detect": "detect",
    "train": "train",
    "eval": "evaluate",
    "inspect": "inspect",
    "convert": "convert",
}
_INTERRUPTED = 130


class _Commands(click.Group):
    """Imports only the command that runs, so that detection starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in {*_MODULES, *_MODULES.values()}:
            return None
        if cmd_name == "detect" and "numpy" not in sys.modules:
            # Detection needs no BLAS threads, which would spin for a while as NumPy loads.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return import_module(f"vjface.cli.{_MODULES.get(cmd_name, cmd_name)}").command

    def invoke(self, ctx: click.Context) -> Any:
        # Pillow's remarks on odd metadata name no file and change no result.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        try:
            with _exiting_in_order():
                return super().invoke(ctx)
        finally:
            # Here, where a closed pipe or a full disk can still be handled.
            _flush_results()

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        # Python sets a closed stream to None, as under some schedulers.
        sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
        try:
            status = super().main(*args, **{**kwargs, "standalone_mode": False})
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            status = error.exit_code
        except click.ClickException as error:
            status = _fail(error.format_message(), error.exit_code)
        except VjfaceError as error:
            status = _fail(str(error), 2 if isinstance(error, OptionError) else 1)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            status = _fail(f"{place}{error.strerror or error}", 1)
        except MemoryError:
            status = _fail("out of memory", 1)
        except click.Abort, KeyboardInterrupt:
            status = _INTERRUPTED
        sys.exit(status if isinstance(status, int) else 0)


@contextmanager
def _exiting_in_order() -> Iterator[None]:
    """Exit on SIGTERM and SIGHUP, so that scratch files are removed. `nohup` still works."""
    known = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    heeded = [each for each in known if signal.getsignal(each) != signal.SIG_IGN]

    def stop(number: int, _: object) -> NoReturn:
        # A closed terminal sends two, and the second must not cut the tidying short.
        for each in heeded:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    with ExitStack() as stack:
        for each in heeded:
            stack.enter_context(handling(each, stop))
        yield


def _fail(message: str, status: int) -> int:
    say_error(message)
    return status


def _flush_results() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would try again as it exits, and complain.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


@click.group(
    "vjface",
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(package_name="vjface")
def main() -> None:
    """Train, run and measure Viola-Jones cascades.

    \b
    Example:
      vjface detect photo.jpg --draw boxed
    """
