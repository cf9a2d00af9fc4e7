"""Everything that the command line prints goes through here."""

from __future__ import annotations

import codecs
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import click

from npuc.errors import JobError
from npuc.wording import printable

QUIET = "npuc.quiet"

_CLEAR_LINE = "\r\033[K"


def say(*lines: str) -> None:
    """Print what a person may like to know, unless --quiet."""
    if lines and not click.get_current_context().meta.get(QUIET):
        show(*lines)


def show(*lines: str) -> None:
    """Print what was asked for."""
    try:
        _echo("\n".join(lines), err=False)
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except OSError as error:
        raise JobError(f"cannot write to standard output: {error.strerror}") from error


def show_json(data: object) -> None:
    import json

    show_document(json.dumps(data, indent=2, ensure_ascii=False), json.dumps(data, indent=2))


def show_document(as_typed: str, escaped: str) -> None:
    """Print JSON or YAML with names as they were typed, or else its twin in ASCII.

    The twin is for an output that is not UTF-8, which no parser expects, and for names that would
    steer the terminal.
    """
    is_utf8 = codecs.lookup(getattr(sys.stdout, "encoding", None) or "utf-8").name == "utf-8"
    show((as_typed if is_utf8 and as_typed.replace("\n", "").isprintable() else escaped).rstrip())


def complain(label: str, message: str) -> None:
    prefix = click.style(f"{label}:", fg="yellow" if label == "warning" else "red", bold=True)
    _echo(f"npuc: {prefix} {printable(message)}", err=True)


def heading(text: str) -> str:
    return click.style(printable(text), bold=True)


def labelled(label: str, text: str) -> list[str]:
    """Text after its label. A terminal gets it wrapped, and a log gets one line to search."""
    if not _is_terminal(sys.stdout):
        return [label + printable(text)]
    import textwrap

    width = max(os.get_terminal_size(sys.stdout.fileno()).columns or 80, 40)
    wrapper = textwrap.TextWrapper(width, label, " " * len(label), break_on_hyphens=False)
    return wrapper.wrap(printable(text))


def table(rows: Iterable[Sequence[str]], align: str = "") -> list[str]:
    """Rows in columns, indented. `align` has `>` for each column that is to be flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [
        side + str(w) for side, w in zip(align.ljust(len(widths), "<"), widths, strict=False)
    ]
    return ["  " + "  ".join(map(format, row, formats)).rstrip() for row in cells]


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """A function that shows how long work is going, on a terminal only. It leaves no trace."""
    quiet = click.get_current_context().meta.get(QUIET)
    if quiet or not _is_terminal(sys.stderr) or os.environ.get("TERM") == "dumb":
        yield lambda text: None
        return
    width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
    shown = ""

    def update(text: str) -> None:
        nonlocal shown
        if text != shown:
            shown = text
            click.echo(_CLEAR_LINE + printable(text)[:width], nl=False, err=True)

    try:
        yield update
    finally:
        update("")


def progress_bar(label: str, fraction: float) -> str:
    return f"{label} [{'#' * round(fraction * 30):.<30}] {fraction:4.0%}"


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _echo(text: str, err: bool) -> None:
    stream = sys.stderr if err else sys.stdout
    if stream is None:  # closed before npuc started
        return
    encoding = stream.encoding or "utf-8"  # a StringIO has none
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)
