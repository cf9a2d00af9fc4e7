"""A program written against a release keeps working. `support/surface.py` pins a new release."""

import subprocess
import sys
from pathlib import Path
from types import ModuleType

import click
import pytest

from support.commands import npuc
from support.surface import (
    STORED_MODEL,
    breaks,
    command_surface,
    format_listing,
    module_surface,
    parse_listing,
    surface,
)

RELEASES = sorted((Path(__file__).parents[1] / "stored").glob("*.*.*/"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_nothing_that_was_released_is_gone_or_changed(release):
    released = parse_listing((release / "surface.txt").read_text())
    assert released and breaks(released, surface()) == []


@pytest.mark.parametrize(
    ("status", "arguments"),
    [
        (0, ["-t", "ethos-u55-128"]),
        (1, ["-t", "ethos-u55-128", "--sram", "16"]),
        (2, ["-t", "no-such-target"]),
        (2, ["--no-such-flag"]),
    ],
)
def test_the_exit_status_of_a_job(status, arguments, tmp_path):
    assert npuc("compile", STORED_MODEL, "-o", tmp_path, *arguments).status == status


@pytest.mark.parametrize(("status", "error"), [(70, "ValueError"), (130, "KeyboardInterrupt")])
def test_the_exit_status_of_a_bug_and_of_an_interrupt(status, error):
    program = (
        "import runpy, npuc.cli.app\n"
        f"def fail(*_): raise {error}\n"
        "npuc.cli.app.execute = fail\n"
        "runpy.run_module('npuc', run_name='__main__')"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == status


LIBRARY = """
import enum, typing
__all__ = ["Failure", "Kind", "Record", "run"]
def run(model, seed=0, *, quiet=False): ...
class Failure(ValueError): ...
class Kind(enum.Enum):
    SMALL = 1
class Record(typing.NamedTuple):
    first: int = 1
    last: int = 2
    def total(self, scale): ...
    @property
    def mean(self): ...
"""


def breaks_of_edit(old, new):
    assert old in LIBRARY
    listings = []
    for source in (LIBRARY, LIBRARY.replace(old, new)):
        module = ModuleType("library")
        exec(source, vars(module))
        listings.append(parse_listing(format_listing(module_surface(module))))
    return breaks(*listings)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (', "run"]', "]"),
        ("model,", "source,"),
        ("model,", "model, /,"),
        ("model,", "model, target=None,"),
        ("seed=0", "seed=1"),
        ("seed=0", "seed"),
        ("seed=0, *", "*, seed=0"),
        ("quiet=False", "quiet=False, target"),
        ("ValueError", "Exception"),
        ("SMALL = 1", "SMALL = 2"),
        ("    last", "    middle: int = 0\n    last"),
        ("    last: int = 2\n", ""),
        ("self, scale", "self"),
        ("def mean", "def average"),
    ],
)
def test_an_incompatible_change_is_found(old, new):
    assert len(breaks_of_edit(old, new)) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"run"]', '"run", "enum"]'),
        ("model,", "model=None,"),
        ("seed=0,", "seed=0, target=None,"),
        ("*, quiet", "*, target=None, quiet"),
        ("*, quiet", "quiet"),
        ("SMALL = 1", "SMALL = 1\n    LARGE = 2"),
        ("    def total", "    extra: int = 0\n    def total"),
    ],
)
def test_an_addition_is_no_break(old, new):
    assert breaks_of_edit(old, new) == []


def test_a_lost_flag_spelling_or_choice_is_found():
    def listing(names, choices):
        option = click.Option(names, type=click.Choice(choices))
        return command_surface(click.Command("tool", params=[option]), "tool")

    released = listing(["-g", "--goal"], ["speed", "size"])
    assert breaks(released, listing(["-g", "--goal"], ["speed", "size", "energy"])) == []
    assert breaks(released, listing(["--aim"], ["speed"])) == ["flag tool --goal is gone"]
    assert breaks(released, listing(["--goal"], ["speed"])) == [
        "flag tool --goal lost -g",
        "flag tool --goal lost choice size",
    ]
