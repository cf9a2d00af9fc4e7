"""How the simulator refuses a stream."""

from __future__ import annotations

from npuc.errors import JobError


class SimulationError(JobError):
    """A command would fail on hardware, or might give another result there than here."""


class CommandError(Exception):
    """A fault in the current command. The caller knows which that is, and says so with `at`."""

    def at(self, name: str, word: int) -> SimulationError:
        return SimulationError(f"Ethos-U command {name} at word {word}: {self}")


def unconfirmed(what: str) -> CommandError:
    """For what hardware may well do, but that no stream of Arm's compiler shows it doing."""
    return CommandError(f"{what}, and what the hardware does then is unconfirmed")
