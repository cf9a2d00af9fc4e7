"""Vela's raw output: one NPU region as NumPy arrays in a .npz, which ExecuTorch loads."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from npuc.compilation import Compilation, Region
from npuc.errors import JobError
from npuc.ir import Value
from npuc_ethosu.arch.jobs import ARENA, CACHE, CONSTANTS

_RANK = 6


def raw_arrays(compilation: Compilation) -> dict[str, Any]:
    """By Vela's keys, in Vela's order. State must be in the plan."""
    region = _only_region(compilation)
    _, constants, scratch, scratch_fast = region.call.operands[:4]
    assert constants.data is not None
    scratch_bytes = max(scratch.type.size_bytes, compilation.arena_bytes)
    has_cache = compilation.target.layout.cache is not None
    fast_bytes = scratch_fast.type.size_bytes if has_cache else 0
    arrays: dict[str, Any] = {
        "cmd_data": np.array(region.artifact.payload),
        "weight_data": np.array(constants.data.tobytes()),
        "weight_region": _integers(CONSTANTS),
    }
    for name, base, size_bytes in (
        ("scratch", ARENA, scratch_bytes),
        ("scratch_fast", CACHE if has_cache else 0, fast_bytes),
    ):
        arrays[f"{name}_shape"] = _integers([size_bytes])
        arrays[f"{name}_region"] = _integers(base)
        arrays[f"{name}_size"] = _integers(size_bytes)
    main = compilation.module.main
    groups = {
        "input": main.params,
        "output": main.results,
        "variable": [value for value in region.inputs if value.is_variable],
    }
    for name, values in groups.items():
        arrays[f"{name}_shape"] = _integers([_padded_shape(value) for value in values])
        arrays[f"{name}_elem_size"] = _integers([value.dtype.size_bytes for value in values])
        arrays[f"{name}_region"] = _integers([ARENA] * len(values))
        arrays[f"{name}_offset"] = _integers([_offset(compilation, value) for value in values])
    for name, values in groups.items():
        arrays[f"{name}_quantization"] = np.array([_quantization(value) for value in values])
    return arrays


def npz_bytes(arrays: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def _only_region(compilation: Compilation) -> Region:
    calls = {region.call for region in compilation.regions}
    others = [op for f in compilation.module.functions for op in f.ops if op not in calls]
    if len(calls) == 1 and not others:
        return compilation.regions[0]
    problem = f"it has {len(calls)} NPU regions"
    if others:
        kinds = list(dict.fromkeys(op.kind for op in others))
        problem = f"{', '.join(kinds)} would run on the CPU"
    for cause in compilation.report["fallbacks"][:1]:
        problem += f" (for {cause['operators'][0]['kind']}, {cause['reason']})"
    raise _refusal(compilation, problem)


def _refusal(compilation: Compilation, problem: str) -> JobError:
    needs = "--output-format raw needs the whole model to be one NPU region"
    return JobError(f"{needs}, but in {compilation.name} {problem}")


def _offset(compilation: Compilation, value: Value) -> int:
    if value not in compilation.module.offsets or (
        value.data is not None and not value.is_variable
    ):
        raise _refusal(compilation, f"the output {value.name!r} is a constant")
    return compilation.module.offsets[value]


def _padded_shape(value: Value) -> list[int]:
    if len(value.shape) > _RANK:
        problem = f"{value.name!r} has {len(value.shape)}"
        raise JobError(f"--output-format raw holds at most {_RANK} dimensions, and {problem}")
    return [1] * (_RANK - len(value.shape)) + list(value.shape)


def _integers(values: int | Sequence[Any]) -> Any:
    """Vela leaves the type to NumPy, so its empty arrays are float64."""
    return np.array(values, np.float64 if values == [] else np.int64)


def _quantization(value: Value) -> dict[str, Any]:
    found = value.type.quantization
    return {
        "quant_type": "none" if not found else "per_channel" if found.per_channel else "per_tensor",
        "scale": np.array(found.scales if found else (), np.float32),
        "zero_point": np.array(found.zero_points if found else (), np.int32),
    }
