"""Options and argument types that several commands share."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from npuc.cli.terminal import QUIET
from npuc.errors import InputError

# The readers say what is wrong with a file in their own words, so click checks nothing.
FILE = click.Path(readable=False, path_type=Path)
FOLDER = click.Path(file_okay=False, readable=False, path_type=Path)


def complete_target(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from glob import escape, glob

    from npuc.target import bundled_targets

    files = sorted(glob(f"{escape(start.rpartition(',')[2])}*.y*ml"))
    return _completions(start, [*bundled_targets(), *files])


def complete_kind(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from npuc import registry

    return _completions(start, registry.emitters())


def _completions(start: str, words: Iterable[str]) -> list[str]:
    """Completes the last item of a list with commas."""
    earlier, comma, last = start.rpartition(",")
    return [earlier + comma + word for word in words if word.startswith(last)]


def split_commas(values: Iterable[str]) -> list[str]:
    """The items of an option that may be repeated, or given as `a,b`, each once."""
    items = (item.strip() for value in values for item in value.split(","))
    return list(dict.fromkeys(item for item in items if item))


def read_sram(text: str) -> int:
    from npuc.config.units import parse_size

    try:
        return parse_size(text)
    except InputError as error:
        raise InputError(f"--sram: {error}") from error


def _set_quiet(context: click.Context, _: click.Parameter, quiet: bool) -> None:
    if quiet:
        context.meta[QUIET] = True


def _read_shapes(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        axes = sizes.strip("[]() ").lower().replace("x", ",").split(",")
        if not name or not all(a.strip().isdecimal() and len(a) < 12 and int(a) for a in axes):
            raise click.BadParameter(f"{text!r} is not like NAME=1,96,96,3, with sizes above 0.")
        if name in shapes:
            raise click.BadParameter(f"{name!r} is given twice.")
        shapes[name] = tuple(map(int, axes))
    return shapes


quiet_option = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=_set_quiet,
    help="Print no summary and no progress.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
folder_option = click.option(
    "-o",
    "--output",
    "folder",
    type=FOLDER,
    default="build",
    show_default=True,
    metavar="DIR",
    help="The folder to write to.",
)
conservative_option = click.option(
    "--conservative",
    is_flag=True,
    help="Use only hardware settings that have been seen to run, or that the target allows.",
)
stream_input_option = click.option(
    "--stream-input",
    is_flag=True,
    help="Let the C ask for its input row by row, so that SRAM never holds all of it.",
)
input_shape_option = click.option(
    "--input-shape",
    "input_shapes",
    multiple=True,
    metavar="NAME=1,96,96,3",
    callback=_read_shapes,
    help="Fix an input's open dimensions. May be repeated.",
)
channels_last_option = click.option(
    "--channels-last", is_flag=True, help="Make an ONNX model's input and output images NHWC."
)
cut_after_option = click.option(
    "--cut-after",
    multiple=True,
    metavar="TENSOR",
    help="Make this tensor an output, and drop what follows it. May be repeated.",
)
cut_before_option = click.option(
    "--cut-before",
    multiple=True,
    metavar="TENSOR",
    help="Make this tensor an input, and drop what precedes it. May be repeated.",
)
