"""`npuc bringup`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from npuc.cli import examples, options
from npuc.cli.terminal import complain, heading, say, show_json, table
from npuc.errors import InputError, JobError
from npuc.wording import count, frequency

if TYPE_CHECKING:
    from npuc.emit.c.bringup.log import Run

_MOST_LOG_BYTES = 64 << 20


@click.command(epilog=examples.BRINGUP)
@click.argument("log", type=options.FILE)
@click.option(
    "--counter-clock",
    metavar="HERTZ",
    help="How fast the counter ran, such as 400MHz, if not at the target's clock.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@options.quiet_option
def bringup(log: Path, counter_clock: str | None, as_json: bool) -> None:
    """Read a board's bring-up log.

    Says which operator went wrong, if any, and sets the measured cycles beside the estimates. Run
    the firmware that the example writes, save the terminal's output, and give the file as LOG.
    """
    from npuc.config.units import parse_frequency
    from npuc.emit.c.bringup.log import read_log

    counter_hz = None if counter_clock is None else parse_frequency(counter_clock)
    run = read_log(_read(log), str(log))
    if counter_hz:
        scaled = [r._replace(cycles=round(r.cycles * run.clock_hz / counter_hz)) for r in run.rows]
        run = run._replace(rows=scaled)
    if run.damaged:
        complain("warning", f"{log}: left out {count(run.damaged, 'damaged line')}")
    if as_json:
        show_json({**run._asdict(), "rows": [row._asdict() for row in run.rows]})
    else:
        say(*_lines(run))
    if failure := _failure(run):
        raise JobError(failure)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_LOG_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > _MOST_LOG_BYTES:
        raise InputError(f"{path} is above {_MOST_LOG_BYTES >> 20} MiB: keep only the last run")
    return data


def _lines(run: Run) -> list[str]:
    rows = [("operator", "result", "measured", "estimated", "ratio")]
    for verdict, cycles, estimate, operator in run.rows:
        ratio = f"{cycles / estimate:.2f}" if cycles and estimate else ""
        result = "" if verdict == "total" else verdict
        rows.append((operator, result, f"{cycles:,}", f"{estimate:,}" if estimate else "", ratio))
    title = heading(f"{run.model} on the board, in cycles at {frequency(run.clock_hz)}")
    ending = ["", "No operator was wrong, and the self-test passed."] * (run.ending == "passed")
    return [title, *table(rows, "<<>>>"), *ending]


def _failure(run: Run) -> str | None:
    for row in run.rows:
        if row.verdict == "wrong":
            return f"the first wrong result is that of {row.operator}"
        if row.verdict == "failed":
            return f"the driver or a kernel reported an error at {row.operator}"
    if run.ending is None:
        place = f"after {run.rows[-1].operator}" if run.rows else "before the first operator"
        return f"the log stops {place}: the board hung, or the log was saved too soon"
    if run.ending == "mismatch":
        return "each operator passed, but the self-test, which runs whole streams in place, failed"
    return None if run.ending == "passed" else "the firmware stopped, and the line with why is lost"
