"""Which of a target's memories a compile can put anything in."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

from npuc import registry
from npuc.config.document import Node
from npuc.config.target import SRAM, Target


def used_memories(target: Target) -> set[str]:
    """Every key of a target that names a memory belongs here."""
    used = {*target.layout, *(pin.memory for pin in target.placement)}
    used.update(each.memory for each in target.weight_memories)
    backends = registry.backends()
    for use in target.backends:
        if reaches := backends[use.name].reaches:
            used.update(reaches(target))
    return {name for name in used if name}


def warn_of_unused(target: Target, defined: Mapping[str, Node]) -> None:
    """`defined` are the memories that the user's own files mention."""
    used = used_memories(target) if defined else set()
    if target.memories[SRAM].size_bytes is None:
        used.add(SRAM)  # every target must have it, and without a size it promises nothing
    for name, node in defined.items():
        if name not in used:
            problem = f"nothing uses the memory {name!r}; name it in 'memory_mode', or remove it"
            warnings.warn(f"{node.where}: {problem}", stacklevel=1)
