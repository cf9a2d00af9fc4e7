"""The compile driver: from a source model to a `Compilation`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import get_args

from npuc import registry
from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.config.target import SRAM
from npuc.config.units import parse_size
from npuc.driver.choice import Choice
from npuc.driver.dumps import Dumper
from npuc.driver.linking import link
from npuc.driver.outputs import for_each_output
from npuc.driver.parts import in_parts
from npuc.driver.resources import strands_state, with_state_tensors
from npuc.driver.state import Separation, separate_state
from npuc.emit import provenance
from npuc.errors import InputError
from npuc.importers import Model, as_module
from npuc.ir import Module, Shape
from npuc.ir.analyses import is_compiled
from npuc.ir.cuts import Cut
from npuc.ir.import_record import import_record
from npuc.ir.rewriter import clone
from npuc.partition import Partition, Partitioner
from npuc.partition.outlining import RegionsRefusedError
from npuc.partition.packing import with_packs
from npuc.partition.pins import apply_pins, settle_pins
from npuc.partition.state import unplanned_state_bytes
from npuc.partition.streaming import Streaming
from npuc.passes.cutting import cut_model, with_cut
from npuc.passes.pipeline import bound_shapes, check, run_pipeline, with_input_shapes
from npuc.target import Target, load_target
from npuc.tflite import write_model


def compile(
    model: Model,
    target: str | os.PathLike[str] | Target,
    *,
    optimize: Goal = "speed",
    sram: int | str | None = None,
    input_shapes: Mapping[str, Shape] | None = None,
    conservative: bool = False,
    stream_input: bool = False,
    cut_after: str | Iterable[str] = (),
    cut_before: str | Iterable[str] = (),
    channels_last: bool = False,
    dump_ir: Callable[[str, str], None] | None = None,
    progress: Callable[[str], None] | None = None,
) -> Compilation:
    """Compile a model for a target, given by its bundled name or its file. Nothing is written.

    `sram` is a limit, such as 40000 or "256KiB", that replaces the target's. `input_shapes` binds
    open dimensions, by input name. `conservative` keeps to the hardware settings that have been
    seen to run, and those that the target allows. `dump_ir` gets a file name and the IR after each
    pass, and `progress` the name of each stage as it starts. Raises `InputError` for what cannot be
    used as given, and `JobError` if the model does not fit.

    The tensors named in `cut_after` become outputs and those in `cut_before` inputs, and what lies
    beyond them is dropped. Each replaces the target's list. `channels_last` gives the images that
    enter and leave an ONNX model the layout NHWC, which saves their transposes.

    With `stream_input` the C asks for its first input in rows. It then has a schedule of its own,
    `for_c`, and only that must fit: the .tflite still needs its whole input.
    """
    if optimize not in get_args(Goal):
        raise InputError(f"cannot optimize for {optimize!r}: choose from speed, size")
    target = _with_sram(target if isinstance(target, Target) else load_target(target), sram)
    target = with_input_shapes(target, input_shapes or {})
    target = _made_conservative(target) if conservative else target
    target = with_cut(target, cut_after, cut_before)
    target = replace(target, channels_last=True) if channels_last else target
    cut, shapes = Cut(target.cut_after, target.cut_before), bound_shapes(target)
    source = as_module(model, shapes, cut, target.channels_last)
    _check_layout(source, target)
    _refuse_compiled(source)
    source = cut_model(source, cut, shapes)
    dumper = Dumper(dump_ir)
    show = dumper.module
    announce = progress or (lambda stage: None)

    announce("rewriting")
    module = clone(source)
    module.offsets = {}
    pins = apply_pins(module, target.placement)
    show("import", module)
    run_pipeline(module, target, show)

    settle_pins(module)
    stateful = None if target.placement else with_state_tensors(module)
    partitioner = Partitioner(stateful or module, target, pins, dumper.for_backend)
    while True:
        announce("partitioning")
        partition = partitioner.partition()
        if stateful and strands_state(partition.placements):
            stateful, partitioner = None, Partitioner(module, target, pins, dumper.for_backend)
            continue
        check(partition.module, "partitioning, or a backend's region pass,")
        show("partition", partition.module)
        announce("scheduling")
        build = partial(_build, source, optimize)
        try:
            compilation = for_each_output(partition, target, optimize, build, streams=stream_input)
        except RegionsRefusedError as late:
            for region, refusals in late.refused:
                partitioner.withdraw(region, refusals)
            continue
        if dump_ir:
            whole = compilation.with_planned_state or compilation
            show("pack-io", with_packs(whole.module, whole.regions))
        return compilation


def _with_sram(target: Target, size: int | str | None) -> Target:
    if size is None:
        return target
    if SRAM not in target.memories:
        raise InputError(f"cannot limit SRAM: the target {target.name} has no memory called {SRAM}")
    limited = replace(target.memories[SRAM], size_bytes=parse_size(str(size)))
    return replace(target, memories={**target.memories, SRAM: limited})


def _made_conservative(target: Target) -> Target:
    """A backend without that option has no unconfirmed settings."""
    backends = tuple(
        use._replace(options=replace(use.options, conservative=True))
        if hasattr(use.options, "conservative")
        else use
        for use in target.backends
    )
    return replace(target, backends=backends)


def _check_layout(source: Module, target: Target) -> None:
    record = import_record(source)
    if target.channels_last and record.format and not record.channels_last:
        raise InputError(f"{source.name} is loaded already: for channels_last, give its file")


def _refuse_compiled(module: Module) -> None:
    kinds = registry.region_owners()
    has_region = any(op.kind in kinds for function in module.functions for op in function.ops)
    if has_region or is_compiled(module) or provenance.KEY in dict(module.metadata):
        raise InputError(f"{module.name} is already compiled: give the model that it was made from")


def _build(
    source: Module,
    goal: Goal,
    target: Target,
    partition: Partition,
    streaming: Streaming | None,
    choice: Choice,
) -> Compilation:
    planned = _linked(source, target, goal, partition, Separation(choice, {}), streaming)
    is_for_c = streaming or any(region.weight_homes for region in partition.regions)
    if not is_for_c and (separation := separate_state(partition, choice, target.layout.arena)):
        separated = _linked(source, target, goal, partition, separation)
        return replace(separated, with_planned_state=planned)
    return planned


def _linked(
    source: Module,
    target: Target,
    goal: Goal,
    partition: Partition,
    separation: Separation,
    streaming: Streaming | None = None,
) -> Compilation:
    choice, holders = separation
    module, regions = link(partition, choice, holders)
    feed = None
    if streaming:
        module, regions, feed = in_parts(module, regions, streaming)
    module.metadata = [*module.metadata, (provenance.KEY, provenance.encode(module, regions))]
    tflite = write_model(module)
    sizes = dict.fromkeys(target.memories, 0) | choice.plan.sizes
    sizes[target.layout.arena] += unplanned_state_bytes(module)
    sizes[target.layout.constants] += len(tflite)
    compilation = Compilation(
        source.name,
        target,
        goal,
        source,
        module,
        tuple(regions),
        tuple(partition.placements),
        tuple(choice.timeline.buffers),
        choice.plan,
        sizes,
        tflite,
        feed=feed,
    )
    for home in target.weight_memories:
        moved_bytes = compilation.weight_bytes.get(home.memory, 0)
        sizes[home.memory] += moved_bytes
        sizes[target.layout.constants] -= 0 if home.is_copied else moved_bytes
    return compilation
