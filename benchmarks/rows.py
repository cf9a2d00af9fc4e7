"""What is set beside Vela, and the bounds that it is held to. A new comparison is a new `Row`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from systems import ROOT, SHARED

CNNS = (
    "models/mlperf_kws",
    "models/mlperf_vww",
    "models/mlperf_resnet8",
    "models/person_detect",
    "models/yolo_fastest_face",
    "models/mobilenet_v2_224",
    "models/fomo_face",
    "models/ds_cnn_int16",
    "models/mobilenet_v1_025_128_uint8",
    "models/ssd_mobilenet_v3",
    "models/synthetic_unet",
)
MODELS = (*CNNS, "modern/yolov8n_192", "modern/hand_landmarks", "modern/mnv2_pytorch")
# No tuned number was chosen by looking at these. Tests and experiments take lower seeds.
GENERATED = tuple(f"generated/network_{seed}" for seed in range(1000, 1010))
COST_CASES = tuple(f"cost-cases/{path.stem}" for path in sorted(SHARED.glob("cost-cases/*.tflite")))
CORPUS = tuple(f"models/{path.stem}" for path in sorted(SHARED.glob("models/*.tflite")))
TOSA = tuple(f"frontends/{path.name}" for path in sorted(SHARED.glob("frontends/*.tosa")))
EXPORTED = tuple(map(str, sorted(ROOT.glob("tests/exported/*.tosa"))))
USUAL = "ethos-u55-128"


class Row(NamedTuple):
    """Some models on one of `systems.SYSTEMS`, in a `group` of rows that share a table.

    `options` are arguments of `npuc.compile`. `sources` gives npuc another file than Vela's for a
    model, such as its twin in another format. `bounds` are on the geometric means of ratios to
    Vela, by goal and field of `Figures`. For size, Vela's figure is its least with any one of
    `vela_size_flags`.
    """

    group: str
    system: str
    models: Sequence[str] = MODELS
    bounds: Mapping[tuple[str, str], float] = {}
    options: Mapping[str, object] = {}
    goals: Sequence[str] = ("size", "speed")
    sources: Mapping[str, str] = {}
    vela_size_flags: Sequence[str] = ("",)

    @property
    def title(self) -> str:
        flags = [f"--{option.replace('_', '-')}" for option in self.options]
        return f"`{' '.join([self.system, *flags])}`"


def _bounded(system: str, sram: float, cycles: float, group: str = "boards") -> Row:
    bounds = {("size", "sram_bytes"): sram, ("speed", "cycles"): cycles, ("speed", "sram_bytes"): 1}
    flags = ("", "--disable-chaining") if "u85" in system else ("",)
    return Row(group, system, bounds=bounds, vela_size_flags=flags)


_TOSA_BOUNDS = {("size", "sram_bytes"): 0.60, ("speed", "cycles"): 0.90}

ROWS = (
    _bounded("alif-he", 0.51, 0.74),
    _bounded("alif-hp", 0.55, 0.68),
    _bounded("himax", 0.50, 0.71),
    _bounded("ra8p1", 0.84, 0.78),
    _bounded("alif-u85", 0.60, 0.90),
    _bounded(USUAL, 0.70, 0.90, "targets"),
    _bounded("ethos-u65-256", 0.70, 0.90, "targets"),
    _bounded("u85-flash", 0.60, 0.90, "targets"),
    Row("targets", USUAL, options={"conservative": True}),
    *(Row("generated", name, GENERATED) for name in ("alif-he", "alif-hp", "himax", "ra8p1")),
    Row(
        "streamed",
        USUAL,
        CNNS,
        bounds={("size", "sram_bytes"): 0.38, ("size", "cycles"): 1.25},
        options={"stream_input": True},
        goals=("size",),
    ),
    *(
        _bounded(name, 0.60, 0.90, group)._replace(models=models, bounds=_TOSA_BOUNDS)
        for group, models in (("tosa", TOSA), ("pytorch", EXPORTED))
        for name in (USUAL, "ethos-u65-256", "u85-flash")
    ),
    Row("costs", USUAL, COST_CASES),
)


def model_path(name: str, folder: Path) -> Path:
    """A name is a path in ../shared, or a whole one. A generated network is written to `folder`."""
    if name not in GENERATED:
        return SHARED / (name if Path(name).suffix else f"{name}.tflite")
    path = folder / f"{name}.tflite"
    sys.path.append(str(ROOT / "tests"))
    from support.networks import network

    path.parent.mkdir(parents=True, exist_ok=True)
    return network(int(name.rpartition("_")[2])).save(path)
