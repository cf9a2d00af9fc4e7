"""Backends for testing the host: the example matrix engine, and accelerators made to order."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from npuc import registry
from npuc.backend import Artifact, Backend, Candidate, Claim, Refusal
from npuc.hookspecs import hookimpl
from npuc.ir import Function, Module
from npuc.ir.rewriter import clone_function
from npuc.memory.problem import Buffer, whole
from npuc.runtime import Session, sample_inputs
from npuc.target.loading import parse_target
from npuc.tflite import read_model


@dataclass(frozen=True)
class Options:
    pack_io: bool = True
    bind_constants: bool = True


class Accelerator:
    """A plugin whose regions run on the reference CPU, reading and writing the planned arena.

    It takes the operators of some kinds, or for which a function is true. Each schedule has a work
    buffer, whose size comes from `work_bytes` and which running it fills with rubbish. Subclass it
    to change a hook; `requests` and `drawn` record what the host asked.
    """

    NPUC_API = 1

    def __init__(self, name, takes, work_bytes=(16,), **fields):
        self.name, self.work_bytes = name, work_bytes
        self.fields = {"reaches": lambda target: filter(None, target.layout)} | fields
        self.takes = takes if callable(takes) else lambda op: op.kind in takes.split()
        self.regions, self.requests, self.drawn = {}, [], 0

    @hookimpl
    def npuc_backend(self):
        return Backend(self.name, Options, custom_code=self.name, **self.fields)

    @hookimpl
    def npuc_annotate(self, function):
        for op in function.ops:
            yield Claim((op,)) if self.takes(op) else Refusal(op, "kind", f"it lacks {op.kind}")

    @hookimpl
    def npuc_optimize(self, region, request, context):
        """Step 0 reads the parameters and step 1 writes the results, which so may overlap them."""
        self.requests.append(request)
        arena = context.target.layout.arena
        params = [value for value in region.params if value not in request.constants]
        buffers = [
            Buffer(v.name, v.type.size_bytes, arena, whole(v.type.size_bytes, step, step + 1))
            for step, values in enumerate((params, region.results))
            for v in values
        ]
        values = {value: index for index, value in enumerate(params + region.results)}
        for size in self.work_bytes:
            self.drawn += 1
            work = Buffer("work", size, context.target.layout.cache or arena, whole(size, 0, 2))
            yield Candidate((*buffers, work), values, 2, cycles=10**6 // size, flash_bytes=size)

    @hookimpl
    def npuc_codegen(self, region, candidate, offsets, constants):
        self.regions[region.name] = region
        work = candidate.buffers[-1]
        constants.add(bytes([1]) * work.size_bytes)
        payload = json.dumps([region.name, offsets[-1], work.size_bytes]).encode()
        return Artifact(payload, cycles=candidate.cycles)

    @hookimpl
    def npuc_executors(self):
        return {f"CUSTOM:{self.name}": self._execute}

    def _execute(self, invocation):
        name, offset, size = json.loads(invocation.inputs[0].tobytes())
        region, twins = clone_function(self.regions[name])
        arguments = invocation.inputs[4:]
        state = [twins[value] for value in self.regions[name].params if value.is_variable]
        function = Function(name, region.params, region.results + state, region.ops)
        results = Session(Module(name, [function])).invoke([array.copy() for array in arguments])
        for value, array in zip(state, results[len(region.results) :], strict=True):
            arguments[region.params.index(value)][...] = array
        if invocation.op.inputs[3] is invocation.op.inputs[2]:
            invocation.inputs[2][offset : offset + size] = 0xA5
        return results[: len(region.results)]


def plugin(api=1, **hooks):
    """A plugin with these functions as its hooks."""
    members = {name: staticmethod(hookimpl(hook)) for name, hook in hooks.items()}
    return type("Plugin", (), members | ({"NPUC_API": api} if api else {}))()


def target(backends, extra="", mode="shared-sram", **memories):
    """A target with these backends and memories, given as YAML, and then the reference CPU."""
    listed = ", ".join(
        f"{name}: {fields}"
        for name, fields in ({"dram": "{bytes_per_cycle: 4}"} | memories).items()
    )
    text = f"""
extends: reference-cpu
memories: {{{listed}}}
memory_mode: {mode}
backends: [{backends}, {{name: reference_cpu}}]
pipeline: []
{extra}"""
    return parse_target(text.lstrip(), Path("board.yaml"))


@contextmanager
def installed(*accelerators, extra="", mode="shared-sram", options="", **memories):
    """Add accelerators as plugins, and give a target that prefers them in that order."""
    with registry.using(**{plugin.name: plugin for plugin in accelerators}):
        backends = ", ".join(f"{{name: {plugin.name}, {options}}}" for plugin in accelerators)
        yield target(backends, extra, mode, **memories)


@contextmanager
def matrix_engine():
    """Add the example plugin, unless it is installed."""
    from npuc_matrix import plugin

    with registry.using(**{} if "matrix" in registry.backends() else {"matrix": plugin}):
        yield


def assert_exact(compilation, calls=3):
    """The compiled file, run in its arena, gives what the source gives over calls in a row."""
    source = Session(compilation.source)
    compiled = Session(read_model(compilation.tflite, "compiled"))
    for seed in range(calls):
        inputs = sample_inputs(compilation.source.main, seed=seed)
        for wanted, got in zip(source.invoke(inputs), compiled.invoke(inputs), strict=True):
            np.testing.assert_array_equal(got, wanted)


def backends_of(compilation):
    """The backend of each of the user's operators, in their order."""
    return [operator["backend"] for operator in compilation.report["operators"]]


def kinds(function):
    return [op.kind for op in function.ops]
