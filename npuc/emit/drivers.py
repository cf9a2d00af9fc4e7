"""What the accelerators' drivers must be built with."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from npuc import registry

if TYPE_CHECKING:
    from npuc.compilation import Compilation


def driver_settings(compilation: Compilation) -> dict[str, int]:
    """The macros of each backend that runs part of the model."""
    settings: dict[str, int] = {}
    target = compilation.target
    target = target if compilation.weight_bytes else replace(target, weight_memories=())
    for name in dict.fromkeys(region.backend for region in compilation.regions):
        if give := registry.backends()[name].driver_settings:
            settings.update(give(target))
    return settings
