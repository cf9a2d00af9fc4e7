"""What a target file may say to this backend."""

from __future__ import annotations

from dataclasses import dataclass

from npuc_ethosu.arch import Architecture, accelerator_name, architecture
from npuc_ethosu.arch.settings import Permits, setting_named, settings_of


@dataclass(frozen=True)
class Options:
    """`max_slowdown` bounds the cycles that a schedule may spend to save SRAM.

    It is a multiple of running one whole layer after another, with weights read where they are.
    `conservative` keeps to the hardware settings that have been seen to run, and those in `allow`.
    `cascades`, `prefetch` and `block_overlap` can be turned off to narrow down a fault on a board.
    So can the Ethos-U85's `chains` and `fast_decoder`.
    `separate_state` leaves state to TFLite Micro; None does so unless there is dedicated SRAM.
    """

    accelerator: str = "ethos-u55-128"
    pack_io: bool = True
    max_slowdown: float = 1.8
    conservative: bool = False
    allow: tuple[str, ...] = ()
    cascades: bool = True
    prefetch: bool = True
    block_overlap: bool = True
    separate_state: bool | None = None
    chains: bool = True
    fast_decoder: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "accelerator", accelerator_name(self.accelerator))
        object.__setattr__(self, "allow", tuple(setting_named(name).key for name in self.allow))
        if not self.max_slowdown >= 1:
            raise ValueError(f"max_slowdown is {self.max_slowdown}, but must be at least 1")

    @property
    def npu(self) -> Architecture:
        """The accelerator, with what these options permit."""
        doubted = frozenset(s for s in settings_of(self.accelerator) if s.key not in self.allow)
        permits = Permits(
            doubted,
            self.conservative,
            self.cascades,
            self.prefetch,
            self.block_overlap,
            self.chains,
            self.fast_decoder,
        )
        return architecture(self.accelerator).with_permits(permits)
