"""What a target file may say to this backend."""

from __future__ import annotations

from dataclasses import dataclass

from npuc_ethosu.arch import accelerator_name


@dataclass(frozen=True)
class Options:
    """`max_slowdown` bounds the cycles that a schedule may spend to save SRAM.

    It is a multiple of running one whole layer after another, with weights read where they are.
    """

    accelerator: str = "ethos-u55-128"
    pack_io: bool = True
    max_slowdown: float = 1.8

    def __post_init__(self) -> None:
        object.__setattr__(self, "accelerator", accelerator_name(self.accelerator))
        if not self.max_slowdown >= 1:
            raise ValueError(f"max_slowdown is {self.max_slowdown}, but must be at least 1")
