"""What spare SRAM for weights buys on a board with slow flash."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from rows import model_path
from systems import SYSTEMS
from tables import judged, table

import npuc
from npuc.target import WeightMemory, load_target

_SYSTEM = "himax"
_SPARE_KIB = (64, 128, 256)
# For each model, the bound on its ratio with the most spare SRAM.
_MODELS = {
    "models/person_detect": 0.25,
    "models/mlperf_kws": None,
    "models/yolo_fastest_face": None,
}


def spare_sram(folder: Path) -> str:
    """The C's cycles for `speed`, over those with no spare SRAM. Each result is verified."""
    target = load_target(SYSTEMS[_SYSTEM].target(folder))
    lines = []
    for model, bound in _MODELS.items():
        source = model_path(model, folder)
        cycles = npuc.compile(source, target).cycles
        lines.append([source.stem, f"{cycles:,}"])
        for kib in _SPARE_KIB:
            spare = replace(target, weight_memories=(WeightMemory("sram", kib << 10, True),))
            c = npuc.compile(source, spare).in_one_arena
            if not (verification := npuc.verify(source, c, samples=1)):
                raise SystemExit(f"{model} with {kib} KiB for weights: {verification}")
            lines[-1].append(judged(c.cycles / cycles, bound if kib == _SPARE_KIB[-1] else None))
    return table(["model", "cycles with none", *(f"{kib} KiB" for kib in _SPARE_KIB)], lines)
