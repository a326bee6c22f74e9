"""The `keras-sam` command. Each command imports its heavy modules only once its flags are good."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from keras_sam import __version__
from keras_sam.cli import (
    audit,
    compare,
    demo,
    drift,
    evaluate,
    explain,
    export,
    info,
    models,
    predict,
    preview,
    serve,
    suggest,
    threshold,
    train,
)
from keras_sam.cli.printing import echo, print_utf8
from keras_sam.errors import KerasSamError, KerasSamWarning, printable

_USER_MISTAKE, _INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 2, 130, 141, 143


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        """A reader that leaves early is no failure, though click would exit with 1."""
        try:
            return super().invoke(context)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_PIPE_CLOSED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="keras-sam")
def commands() -> None:
    """Classify documents that come with numbers: reviews, tickets, listings."""


for _command in (
    demo.demo,
    models.models,
    preview.preview,
    train.train,
    info.info,
    evaluate.evaluate,
    predict.predict,
    predict.embed,
    threshold.threshold,
    audit.audit,
    suggest.suggest,
    drift.drift,
    compare.compare,
    explain.explain,
    export.export,
    serve.serve,
):
    commands.add_command(_command)


def main(arguments: list[str] | None = None) -> None:
    print_utf8()
    with warnings.catch_warnings(), _unwinding_on_sigterm():
        warnings.simplefilter("always", KerasSamWarning)
        warnings.showwarning = _show_warning
        try:
            commands.main(arguments, prog_name="keras-sam", standalone_mode=False)
        except click.ClickException as error:
            error.message = printable(error.message)  # type: ignore[misc]
            error.show()
            sys.exit(_USER_MISTAKE)
        except (click.Abort, KeyboardInterrupt):
            echo("Interrupted.", err=True)
            sys.exit(_INTERRUPTED)
        except (KerasSamError, OSError) as error:
            echo(f"Error: {error}", err=True)
            sys.exit(_USER_MISTAKE)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends a process on the spot, which leaves its temporary files behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    echo(f"Warning: {message}", err=True)
