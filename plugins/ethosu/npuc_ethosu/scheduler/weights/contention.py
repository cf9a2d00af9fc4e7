"""What a load costs the commands beside it, as both use the fast memory.

A load takes only a share of that memory's time, so most commands lose nothing. Those that need
more than the rest are *contended*.
"""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.scheduler import tuning


class Contended(NamedTuple):
    """A contended command, which loses `loss` of each cycle that a load runs beside it.

    It links to the one `before`, so that copies of a playback can share their past.
    """

    begin: float
    end: float
    loss: float
    before: Contended | None


def loss_beside_load(command_share: float, load_share: float) -> float:
    """From the shares of the memory's time that they want. The command gets at least half."""
    left = max(1 - load_share, 0.5)
    return 1 - left / command_share if command_share > left else 0.0


def quietest_start(
    last: Contended | None, earliest: float, latest: float, cycles: float
) -> tuple[float, float]:
    """When a load of that length should start, and the cycles that commands then lose."""
    ahead = []
    while last and last.end > earliest:
        ahead.append(last)
        last = last.before
    ahead.reverse()

    def lost(start: float) -> float:
        total, finish = 0.0, start + cycles
        for begin, end, loss, _ in ahead:
            if begin >= finish:
                break
            total += loss * max(min(end, finish) - max(begin, start), 0)
        return total

    best, least = earliest, lost(earliest)
    for _, start, _, _ in ahead[: tuning.MOST_PASSED_COMMANDS] if least else ():
        if start <= latest and (found := lost(start)) < least - tuning.DELAY_PRICE * (start - best):
            best, least = start, found
    return best, least
