"""npuc's cycle estimate for Vela's files, beside published measurements and Vela's own estimate."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from pathlib import Path

from runs import Job, Runner
from tables import table
from timing import VELA_GOALS

# For each system that was measured: what stands in for it here, and the cycles of each model.
# docs/estimator.md gives the sources. The MobileNetV2 that was measured is quantized otherwise.
_PUBLISHED = {
    "Arm's FVP": (
        "ethos-u55-128",
        {
            "precompiled/kws_micronet_m_u55_128": 413_814,
            "precompiled/yolo_fastest_face_u55_128": 2_050_339,
            "mobilenet_v2_224": 7_345_741,
            "rnnoise": 103_870,
        },
    ),
    "RA8P1": (
        "ra8p1",
        {
            "mlperf_kws": 54_500,
            "mlperf_vww": 181_009,
            "mlperf_resnet8": 169_964,
            "mlperf_anomaly": 66_000,
        },
    ),
    "i.MX93, with Linux": (
        "ethos-u65-256",
        {
            "mlperf_vww": 214_000,
            "mobilenet_v1_025_128_uint8": 370_000,
            "mobilenet_v2_224": 3_460_000,
            "mlperf_resnet8": 330_000,
            "mlperf_anomaly": 143_000,
        },
    ),
}


def published(runner: Runner) -> str:
    cases = [
        (name, cycles, Job("precompiled" if "/" in model else "vela", f"models/{model}", system))
        for name, (system, measured) in _PUBLISHED.items()
        for model, cycles in measured.items()
    ]
    runner.run(job for *_, job in cases)
    lines = []
    for name, cycles, job in cases:
        found = runner[job]
        cells = [f"{found.cycles:,}", f"{found.cycles / cycles:.2f}"] if found else ["failed", ""]
        lines.append([name, f"`{job.system}`", Path(job.model).stem, f"{cycles:,}", *cells])
    header = "measured on", "estimated for", "model", "measured", "estimate", "ratio"
    return table(header, lines, words=3)


def agreement(runner: Runner, models: Sequence[str], settings: Sequence[tuple[str, str]]) -> str:
    """`settings` are systems, each with a goal."""
    runner.run(Job("vela", model, *setting) for setting in settings for model in models)
    lines = []
    for system, goal in settings:
        ratios = {
            Path(model).stem: found.cycles / found.own_cycles
            for model in models
            if (found := runner[Job("vela", model, system, goal)]) and found.own_cycles
        }
        errors = {name: abs(ratio - 1) for name, ratio in ratios.items()}
        furthest = sorted(errors, key=errors.__getitem__, reverse=True)[:3]
        lines.append(
            [
                f"`{system}`, {VELA_GOALS[goal]}",
                str(len(errors)),
                f"{statistics.median(errors.values() or [0]):.1%}",
                str(sum(error > 0.3 for error in errors.values())),
                ", ".join(f"{name} {ratios[name]:.2f}" for name in furthest),
            ]
        )
    header = "Vela's setting", "models", "median difference", "beyond 30%", "furthest ratios"
    return table(header, lines)
