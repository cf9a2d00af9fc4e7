"""What a target file may say to this backend."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    accelerator: str = "ethos-u55-128"
    pack_io: bool = True

    def __post_init__(self) -> None:
        from npuc_ethosu.hardware import accelerator

        accelerator(self.accelerator)
