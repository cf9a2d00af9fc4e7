"""Runs a source model and its compilation side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

from npuc.compilation import Compilation
from npuc.emit import provenance
from npuc.errors import InputError, NpucError
from npuc.importers import Model, as_module
from npuc.ir import Array, Function, Module, Value
from npuc.ir.analyses import is_compiled
from npuc.ir.import_record import import_record
from npuc.ir.operators import has_effect
from npuc.passes.cutting import cut_model, stored_cut
from npuc.runtime.arrays import Inputs, arranged_calls, conform, entry_point, naming
from npuc.runtime.samples import PATTERNS, sample_inputs
from npuc.runtime.session import Session, report_part
from npuc.runtime.shapes import reshaped_for
from npuc.verification.inner import InnerTensors
from npuc.verification.onnx_runtime import distance
from npuc.verification.result import Fault, Mismatch, Verification, difference
from npuc.verification.stand_ins import StandIns

# State shows its faults only on later calls, so a stateful model gets the user's input this often.
_STATEFUL_CALLS = 4
# By default there are as many rounds of all patterns as make this many values, within limits.
_VALUES_WANTED = 2_000_000
_MOST_ROUNDS = 4
_MOST_MEASURED_CALLS = 256
_ALTERED = (
    "its constants or commands are not those that npuc wrote; "
    "these inputs do not show it, but others may"
)


class _Entry(NamedTuple):
    """A way into the model: its signature, and its position in the source and the compiled file."""

    signature: str | None
    source: int
    compiled: int


class _Call(NamedTuple):
    label: str
    entry: _Entry
    inputs: Callable[[], list[Array]]


def verify(
    source: Model,
    compiled: Model,
    inputs: Inputs | None = None,
    *,
    signature: str | None = None,
    quantize: bool = False,
    samples: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Verification:
    """Check that `compiled` gives exactly the results of `source`, inner tensors included.

    Every signature, or the one named, is called on `samples` seeded inputs: by default 4 to 16,
    the more the smaller the model. `inputs`, as for `run` or as several files, are used instead if
    given. Raises InputError only if a file cannot be read or the source cannot be run. If
    `compiled` was cut, the part of `source` that was kept is compared. Of a `Compilation` whose C
    has a schedule of its own, both are checked.
    """
    if samples is not None and samples < 1:
        raise InputError(f"verify needs at least one sample, not {samples}")
    if isinstance(compiled, Compilation) and (c := compiled.for_c) and c.tflite != compiled.tflite:
        again = partial(verify, signature=signature, quantize=quantize, samples=samples, seed=seed)
        if (found := again(source, c, inputs)).differs or found.failure:
            return found
    compiled = as_module(compiled)
    given, source = source, _kept_part(source, compiled)
    entry_point(source, signature)
    keys = [each.key for each in source.signatures]
    if lost := [key for key in keys if key not in {each.key for each in compiled.signatures}]:
        return Verification(failure=f"the compiled model has no signature {lost[0]!r}")
    chosen = [signature] if signature is not None or inputs is not None else [*keys, None]
    entries = _entries(source, compiled, chosen)
    shapes = {e.source: [v.shape for v in compiled.functions[e.compiled].params] for e in entries}
    source = reshaped_for(source, shapes)
    for entry in entries:
        functions = source.functions[entry.source], compiled.functions[entry.compiled]
        if changed := next(_interface_changes(*functions), None):
            return Verification(failure=changed)
    if inputs is None:
        calls = _sampled_calls(source, entries, samples or _default_samples(source), seed)
    else:
        calls = _given_calls(source, entries[0], inputs, quantize)
    skip_invalid = inputs is None and not _is_stateful(source)
    stored = provenance.read(compiled)
    comparison = _Comparison(source, compiled, InnerTensors(source, stored), seed)
    result = comparison.run(calls, skip_invalid, progress)
    if not result.differs and stored and not stored.intact:
        return replace(result, failure=_ALTERED)
    if result.passed and import_record(source).format == "onnx" and not is_compiled(source):
        result = replace(result, distance=distance(given, source, comparison.calls))
    return replace(result, warning=_slip(source, compiled))


def _kept_part(source: Model, compiled: Module) -> Module:
    """The source, cut as it was when it was compiled."""
    stored = stored_cut(compiled)
    shapes = {value.name: value.shape for value in compiled.main.params}
    if stored.cut:
        shapes = stored.input_shapes
    if (record := import_record(compiled)).format:
        shapes = record.input_shapes
    module = as_module(source, shapes, stored.cut, record.channels_last)
    if is_compiled(module) or stored_cut(module).cut:
        return module
    return cut_model(module, stored.cut, stored.input_shapes)


def _slip(source: Module, compiled: Module) -> str | None:
    """Any two models can be compared, but some pairs are seldom the ones that were meant."""
    first, second = (
        is_compiled(module) or provenance.KEY in dict(module.metadata)
        for module in (source, compiled)
    )
    if second:
        return "both models are compiled, so neither was compared with a source" if first else None
    if first:
        return "only the first model is compiled: give the source first"
    return "neither model is compiled for an accelerator, or by npuc"


def _entries(source: Module, compiled: Module, keys: Sequence[str | None]) -> list[_Entry]:
    entries: dict[tuple[int, int], _Entry] = {}
    for key in keys:
        positions = entry_point(source, key), entry_point(compiled, key)
        entries.setdefault(positions, _Entry(key, *positions))
    return list(entries.values())


def _interface_changes(source: Function, compiled: Function) -> Iterator[str]:
    sides = ("input", source.params, compiled.params), ("output", source.results, compiled.results)
    for side, wanted, found in sides:
        if len(wanted) != len(found):
            yield f"the source has {len(wanted)} {side}(s), and the compiled model {len(found)}"
        for position, (before, after) in enumerate(zip(wanted, found, strict=False)):
            if _described(before) != _described(after):
                yield (
                    f"{side}_{position} ({before.name!r}) is {_described(before)} in the source, "
                    f"and {_described(after)} in the compiled model"
                )


def _described(value: Value) -> str:
    scaling = f" with scale {value.scale:.9g} and zero point {value.zero_point}"
    return f"{value.dtype}{list(value.shape)}{scaling if value.scale else ''}"


def _is_stateful(module: Module) -> bool:
    return any(has_effect(op) for function in module.functions for op in function.ops)


def _default_samples(module: Module) -> int:
    ops = (op for function in module.functions for op in function.ops)
    # An operator costs about as much as a few thousand values, whatever its size.
    values = sum(2000 + sum(value.type.elements for value in op.outputs) for op in ops)
    rounds = _VALUES_WANTED // (len(PATTERNS) * max(values, 1))
    return len(PATTERNS) * min(max(rounds, 1), _MOST_ROUNDS)


def _sampled_calls(source: Module, entries: list[_Entry], samples: int, seed: int) -> list[_Call]:
    return [
        _Call(
            f"sample {number + 1} ({pattern})"
            + (f" of {entry.signature!r}" if entry.signature and len(entries) > 1 else ""),
            entry,
            partial(sample_inputs, source.functions[entry.source], pattern, seed + number),
        )
        for number, pattern in zip(range(samples), cycle(PATTERNS))
        for entry in entries
    ]


def _given_calls(source: Module, entry: _Entry, inputs: Inputs, quantize: bool) -> list[_Call]:
    params = source.functions[entry.source].params
    calls = []
    for name, given in arranged_calls(source, entry.source, inputs):
        with naming(name):
            arrays = conform(params, given, quantize=quantize)
        calls.append(_Call(name or "the given input", entry, arrays.copy))
    if not _is_stateful(source):
        return calls
    return [
        call._replace(label=f"call {number + 1} with {call.label}")
        for number, call in zip(range(max(_STATEFUL_CALLS, len(calls))), cycle(calls))
    ]


class _Comparison:
    """Two sessions that take the same calls, and what has differed so far."""

    def __init__(self, source: Module, compiled: Module, inner: InnerTensors, seed: int) -> None:
        self._functions = source.functions
        self._inner = inner
        self._stand_ins = StandIns(source)
        self._source = Session(
            source, seed=seed, on_result=self._inner.record, executors=self._stand_ins.for_source
        )
        self._compiled = Session(
            compiled,
            seed=seed + 1,
            on_result=self._inner.check_result,
            on_observation=self._inner.check_observation,
            executors=self._stand_ins.for_compiled,
        )
        self._mismatches: list[Mismatch] = []
        self._fault: Fault | None = None
        self._is_imported = bool(import_record(source).format)
        # The source's inputs and outputs, for a comparison with its own runtime.
        self.calls: list[tuple[list[Array], list[Array]]] = []

    def run(
        self, calls: list[_Call], skip_invalid: bool, progress: Callable[[float], None] | None
    ) -> Verification:
        """With `skip_invalid`, calls that the source refuses (a zero divisor) are left out."""
        done, failure = 0, None
        for number, call in enumerate(calls):
            first, second = (
                progress and partial(report_part, progress, 2 * number + half, 2 * len(calls))
                for half in (0, 1)
            )
            inputs = call.inputs()
            self._inner.start_call()
            self._stand_ins.start_call()
            try:
                expected = self._source.invoke(inputs, call.entry.source, first)
            except InputError:
                if skip_invalid and (done or call is not calls[-1]):
                    continue
                raise
            done += 1
            if self._is_imported and done <= _MOST_MEASURED_CALLS:
                self.calls.append((inputs, [array.copy() for array in expected]))
            failure = self._compare(call, inputs, expected, second)
            if failure or self._mismatches:
                break
        mismatches = tuple(self._mismatches)
        return Verification(
            done,
            len(self._inner.compared),
            mismatches,
            self._fault,
            failure,
            left_out=tuple(self._stand_ins.left_out),
        )

    def _compare(
        self,
        call: _Call,
        inputs: list[Array],
        expected: list[Array],
        progress: Callable[[float], None] | None,
    ) -> str | None:
        """Note what differs, and return why the compiled model failed, if it did."""
        try:
            found = self._compiled.invoke(inputs, call.entry.compiled, progress)
        except NpucError as error:
            return f"the compiled model failed on {call.label}: {error}"
        finally:
            if self._fault is None and (fault := self._inner.first_fault()):
                self._fault = Fault(call.label, *fault)
        for position, value in enumerate(self._functions[call.entry.source].results):
            gap = difference(expected[position], found[position])
            if gap.differing:
                self._mismatches.append(Mismatch(call.label, position, value.name, gap))
        return None
