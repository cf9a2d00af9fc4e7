"""Reads what the bring-up firmware printed, out of a terminal's log.

A record is `npuc> `, its text, and a checksum after `*`. Serial lines drop characters, and a wrong
figure is worse than none. Line ends and what lies between records mean nothing.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from npuc.errors import InputError

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0a-\x1f]")
_RECORD = re.compile(r"npuc>((?:(?!npuc>)[^*])*)(?:\*([0-9a-f]{4}))?", re.IGNORECASE)
_BEGIN = re.compile(r"begin\s*clock=(\d+)\s*model=(.*)", re.IGNORECASE)
_ROW = re.compile(r"([a-z]+)\s*cycles=(\d+)\s*estimate=(\d+)\s*at=(.*)", re.IGNORECASE)
_END = re.compile(r"end\s*(.*)", re.IGNORECASE)


class Row(NamedTuple):
    """`verdict` is ok, unchecked, wrong or failed; or total, for a whole call of the model."""

    verdict: str
    cycles: int
    estimate: int
    operator: str


class Run(NamedTuple):
    """`ending` is None if the log stops short. `damaged` counts records that had to be dropped."""

    model: str
    clock_hz: int
    rows: list[Row]
    ending: str | None = None
    damaged: int = 0


def read_log(data: bytes, name: str) -> Run:
    """The last run in the log, since a board is often reset while its terminal stays open."""
    # Records are ASCII, so this also reads UTF-16, once its zeros are gone.
    text = _ESCAPE.sub("", data.replace(b"\0", b"").decode("ascii", "ignore"))
    run = None
    for body, checksum in _RECORD.findall(text):
        record = body.strip() if checksum and int(checksum, 16) == _checksum(body) else ""
        if found := _BEGIN.fullmatch(record):
            run = Run(found[2], int(found[1]), [])
        elif run is None or run.ending is not None:
            run = None  # These belong to a run whose first record is lost.
        elif found := _ROW.fullmatch(record):
            run.rows.append(Row(found[1].lower(), int(found[2]), int(found[3]), found[4]))
        elif found := _END.fullmatch(record):
            run = run._replace(ending=found[1].lower())
        else:
            run = run._replace(damaged=run.damaged + 1)
    if run is None:
        raise InputError(
            f"{name} has no whole 'npuc> begin' line before its last results: "
            "start the terminal's log, then run the firmware from --emit bringup"
        )
    return run


def _checksum(text: str) -> int:
    """As in the firmware. Spaces do not count, as a terminal may drop one where it wraps a line."""
    total = 0
    for character in "".join(text.split()):
        total = (total * 31 + (ord(character) | 32)) & 0xFFFF
    return total
