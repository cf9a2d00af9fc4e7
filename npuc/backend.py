"""The records that a plugin and the host exchange. `npuc.hookspecs` says when each is used.

A record may gain fields, with defaults, at its end: read fields by name rather than unpacking.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from npuc.config.target import Target
from npuc.ir import Array, Function, Module, Op, Shape, SourceOp, SourceTensor, Value
from npuc.ir.cuts import Cut
from npuc.memory.problem import Buffer

if TYPE_CHECKING:
    import click

    from npuc.compilation import Compilation

__all__ = [
    "API_VERSION",
    "Artifact",
    "Backend",
    "CallingConvention",
    "Candidate",
    "Claim",
    "Command",
    "ConstantPool",
    "Context",
    "Cost",
    "Emitter",
    "Executor",
    "Goal",
    "Importer",
    "Inspection",
    "Invocation",
    "LateRefusalError",
    "ModelFile",
    "Operand",
    "Pass",
    "Probe",
    "Refusal",
    "Request",
    "Rows",
    "Streamed",
    "Subcommand",
    "TargetImporter",
    "Unconfirmed",
    "WeightHomes",
]

# A plugin written for any version from 1 to this one loads. New hooks and fields are optional.
API_VERSION = 1

Goal = Literal["speed", "size"]
Operand = Literal["payload", "constants", "arena", "cache"]
# Operators whose weights lie in one of the target's `weight_memories`, each with that one's name.
WeightHomes = tuple[tuple[SourceOp, str], ...]


@dataclass(frozen=True, eq=False)
class Context:
    """What every hook of one backend sees in one compile.

    `options` are that backend's, from the target. `cache` lasts for the compile and is the
    backend's own, so that it needs no global state. `dump(stage, text)` adds a file to `--dump-ir`,
    named after the backend and `stage`, with what `text()` gives; it is None if nobody asked.
    """

    target: Target
    options: Any
    module: Module
    cache: dict[Any, Any] = field(default_factory=dict)
    dump: Callable[[str, Callable[[], str]], None] | None = None


class Claim(NamedTuple):
    """The backend can run these operators, which stay together."""

    ops: tuple[Op, ...]
    pattern: str = ""


class Refusal(NamedTuple):
    """Why a backend does not take an operator.

    `reason` is a clause that gives the value found and the limit, which `found` and `limit` repeat
    for programs. `remedy` says what to change in the model.
    """

    op: Op
    rule: str
    reason: str
    found: str = ""
    limit: str = ""
    remedy: str = ""


class LateRefusalError(Exception):
    """Raised in optimize or codegen to hand operators on to the next backend."""

    def __init__(self, *refusals: Refusal) -> None:
        super().__init__(*(refusal.reason for refusal in refusals))
        self.refusals = refusals


class Streamed(NamedTuple):
    """A parameter that arrives in rows of `row_bytes`, as `Artifact.parts` asks for them.

    The schedule keeps those rows where it likes in the arena. The parameter's own buffer is just
    `staging_bytes` for the host, which must be alive from the first step until the last row.
    """

    param: Value
    row_bytes: int
    staging_bytes: int


class Rows(NamedTuple):
    """The bytes of a streamed parameter from `start` on, which go to `offset` in the arena.

    They may begin with the last of the `Rows` before, which are then moved and not asked for again.
    """

    start: int
    size_bytes: int
    offset: int


@dataclass(frozen=True)
class Request:
    """What the host asks of one region's schedules.

    `free_bytes` is the room in each memory for the region's own buffers, its parameters and results
    included; None is no limit. `preserved` are the parameters that are read again after the region.
    `floor_bytes` is SRAM that the model needs elsewhere anyway, so saving below it gains nothing.
    `constants` are the parameters that pass a constant, which is in the file and needs no buffer.
    """

    goal: Goal
    free_bytes: Mapping[str, int | None]
    preserved: frozenset[Value] = frozenset()
    floor_bytes: int = 0
    constants: frozenset[Value] = frozenset()
    streamed: Streamed | None = None
    weight_homes: WeightHomes = ()


@dataclass(frozen=True)
class Candidate:
    """One schedule of a region, which takes `steps` steps of the backend's choosing.

    `values` gives the index in `buffers` of each of the region's parameters and results, which are
    dense, row-major and in the arena. A parameter's buffer is never a view, and a result never
    shares one with a preserved parameter. `schedule` is the backend's own, and comes back to it in
    codegen. There the host may have set `state`: see `CallingConvention.state_inputs`.
    """

    buffers: tuple[Buffer, ...]
    values: Mapping[Value, int]
    steps: int
    cycles: int
    flash_bytes: int
    schedule: Any = None
    state: Mapping[int, tuple[int, int]] = field(default_factory=dict)


class ConstantPool:
    """The read-only bytes that all regions of one backend share. Equal blobs are stored once.

    `elsewhere` has a pool for each memory that `Request.weight_homes` names.
    """

    def __init__(self) -> None:
        self._offsets: dict[bytes, int] = {}
        self.size_bytes = 0
        self.elsewhere: dict[str, ConstantPool] = defaultdict(ConstantPool)

    def add(self, blob: bytes) -> int:
        """The offset of `blob`, a multiple of 16."""
        if blob not in self._offsets:
            self._offsets[blob] = self.size_bytes
            self.size_bytes += len(blob) + -len(blob) % 16
        return self._offsets[blob]

    def __bytes__(self) -> bytes:
        return b"".join(blob + bytes(-len(blob) % 16) for blob in self._offsets)


class Probe(NamedTuple):
    """Ties an executor's observation to the source model, so that `verify` can find a fault.

    Element (y, x, c) of the executor's observation of that number should equal element
    offset + y * stride_y + x * stride_x + c of the flattened `tensor`.
    """

    observation: int
    tensor: SourceTensor
    offset: int
    stride_y: int
    stride_x: int


class Cost(NamedTuple):
    """Estimated cycles spent on some source operators, and the unit or memory that bounds them.

    `flash_bytes` are their weights, and `command_bytes` their part of the payload.
    """

    sources: tuple[SourceOp, ...]
    cycles: int
    bound: str
    flash_bytes: int = 0
    command_bytes: int = 0


class Command(NamedTuple):
    """One entry of a region's description: a line to read, and the same facts as JSON values."""

    text: str
    sources: tuple[SourceOp, ...]
    fields: Mapping[str, Any]


class Unconfirmed(NamedTuple):
    """A hardware setting that a region uses, and that nobody has been seen to run.

    `meaning` is a phrase for people. It is `allowed` if the target says that its board runs it.
    """

    name: str
    meaning: str
    allowed: bool = False


@dataclass(frozen=True)
class Artifact:
    """A compiled region, and how to call it.

    In a .tflite it is the backend's custom operator. Its inputs are those of the backend's
    `CallingConvention`, then the region's own. `commands` is called only when a description is
    written.

    A region with a `Streamed` parameter has `parts` in place of a payload: artifacts to call in
    turn, and between them each row, once and in order. Only the arena lasts from one to the next.
    """

    payload: bytes
    custom_options: bytes = b""
    cycles: int = 0
    costs: tuple[Cost, ...] = ()
    commands: Callable[[], Sequence[Command]] = tuple
    probes: tuple[Probe, ...] = ()
    unconfirmed: tuple[Unconfirmed, ...] = ()
    parts: tuple["Rows | Artifact", ...] = ()


class Inspection(NamedTuple):
    """What a backend reads from one of its operators in a compiled file, whoever compiled it."""

    accelerator: str
    cycles: int | None
    listing: Callable[[], Sequence[str]]
    warnings: tuple[str, ...] = ()
    unconfirmed: tuple[Unconfirmed, ...] = ()


@dataclass(frozen=True)
class Pass:
    """A named rewrite. `run(module, options)` edits in place and says if it changed anything."""

    name: str
    run: Callable[[Module, Any], bool]
    options: type | None = None


class Emitter(NamedTuple):
    """An output that `--emit` may name. `emit` gives the bytes of each file, by relative path."""

    name: str
    emit: Callable[["Compilation"], Mapping[str, bytes]]


class ModelFile(NamedTuple):
    """A model's file, for an `Importer` to read.

    `name` is what messages call it. `path` is None for bytes from memory; otherwise external data
    is found from it. `input_shapes` are the shapes that the user gave inputs, by name, if any.
    `warn(text)` shows the user one line, after the file's name. `cut` is applied after
    the import; an importer needs it only to leave out operators that it cannot import.
    `channels_last` asks a channels-first format for inputs and outputs with their channels last.
    """

    data: bytes
    name: str
    path: Path | None
    input_shapes: Mapping[str, Shape]
    warn: Callable[[str], None]
    cut: Cut = Cut()
    channels_last: bool = False


class Importer(NamedTuple):
    """A format of model files. `read` raises `InputError` for a file that it cannot use.

    `recognizes(data)` tells from the content whether a file is in this format; it sees every file,
    so must be quick and import nothing heavy. It is None if only `suffixes`, such as ".onnx", tell.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[ModelFile], Module]
    recognizes: Callable[[bytes], bool] | None = None


class TargetImporter(NamedTuple):
    """Makes a target file from another `tool`'s settings: `npuc targets NAME <flag> FILE`.

    `options` gives the help of further flags, each of which takes a name. `convert(file, name,
    values)` gets their values by flag, None where not given, and returns the target file's text.
    A file with one of `suffixes` that is given as a target gets advice to convert it. `example` is
    a NAME that would do, for messages.
    """

    flag: str
    tool: str
    help: str
    convert: Callable[[Path, str, Mapping[str, str | None]], str]
    options: Mapping[str, str] = {}
    suffixes: tuple[str, ...] = ()
    example: str = ""


class Subcommand(NamedTuple):
    """A command, `npuc <name>`. `load` imports and gives it, and is called only if it is used."""

    name: str
    load: Callable[[], "click.Command"]


class CallingConvention(NamedTuple):
    """How firmware calls a backend's custom operator.

    `operands` come before the region's own inputs, in this order. Any may be left out:

    - "payload" is `Artifact.payload`, and "constants" the backend's `ConstantPool`.
    - "arena" spans the arena from its start to the last byte that the backend uses. It keeps the
      runtime's own buffers out, so without it a schedule may hold there only inputs and outputs.
    - "cache" does the same for the target's cache; it is the arena again if there is none, so
      it needs "arena" too.

    If TFLite Micro has a kernel for the operator, `tflm_method` is the resolver's method that adds
    it. `tflm_kernel_bytes` is what that kernel keeps in the arena for each operator, if known.
    `c_prefixes` are the first words of the driver's C names, which a model's names then avoid.

    A payload can address the first `state_inputs` of a region's own inputs wherever they lie. The
    host then leaves state to the interpreter, unless the option `separate_state` is false. For each
    such buffer, `Candidate.state` gives that input's position and the offset in it.
    """

    operands: tuple[Operand, ...] = ("payload", "constants", "arena", "cache")
    tflm_method: str | None = None
    tflm_kernel_bytes: int | None = None
    c_prefixes: tuple[str, ...] = ()
    state_inputs: int = 0


@dataclass(frozen=True)
class Backend:
    """Something that runs operators.

    `options` is a dataclass, whose fields a target may set. A backend with a `custom_code` has its
    regions outlined and compiled to that custom operator; one without leaves operators in place for
    the interpreter. `rewrites` names the passes it wants before annotation, and `region_passes`
    those to run on each of its regions. `inspect` reads one of its custom operators for
    `npuc inspect`, which otherwise counts it as a region with no estimate.

    With `bind_constants` a region holds its constants; without, they are passed as parameters. The
    host obeys two options if `options` has them: `bind_constants`, and `pack_io`. It sets a third,
    `conservative`, for that flag: the backend then uses no `Unconfirmed` setting unless allowed.

    `reaches` gives the memories that its operators can address; None is the arena and the
    constants. A backend that `copies` keeps each value of a region in the memory of its device, and
    compiles the COPY operators that the host puts between memories. Any other must reach the arena.

    `evaluates` lists the kinds of operator that it runs on the host while compiling, through
    `npuc.runtime.evaluate`, as to fill a lookup table. Some plugin must give their executors: the
    host warns of each that a model has and none gives.

    `driver_settings(target)` gives the macros with which its driver must be built for the target's
    memories. The generated headers repeat them.

    Only a backend that `streams` is asked for schedules with a `Streamed` parameter, and only one
    that `places_weights` gets `Request.weight_homes`. Its region's first inputs are then the pools
    of all the target's `weight_memories`, in order, of which there are at most `state_inputs`.
    """

    name: str
    options: type | None = None
    custom_code: str | None = None
    rewrites: tuple[str, ...] = ()
    region_passes: tuple[Callable[[Function, Context], bool], ...] = ()
    bind_constants: bool = True
    reaches: Callable[[Target], Sequence[str]] | None = None
    inspect: Callable[[Op, Target | None], Inspection] | None = None
    copies: bool = False
    convention: CallingConvention = CallingConvention()  # noqa: RUF009
    evaluates: tuple[str, ...] = ()
    driver_settings: Callable[[Target], Mapping[str, int]] | None = None
    streams: bool = False
    places_weights: bool = False


@dataclass(frozen=True, eq=False)
class Invocation:
    """One execution of one operator on the host.

    In a compiled model, `inputs` and `outputs` are views of one arena, where the file's plan puts
    them. Variables among the inputs are updated in place. `state` lasts from call to call and is
    this operator's own. `observe(index, array)`, if set, wants each intermediate result that a
    `Probe` may name. `progress(fraction)` reports on long work.
    """

    op: Op
    inputs: Sequence[Array | None]
    outputs: Sequence[Array]
    state: dict[str, Any] = field(default_factory=dict)
    observe: Callable[[int, Array], None] | None = None
    progress: Callable[[float], None] | None = None


# Runs an operator on the host: returns its outputs, or None after filling `Invocation.outputs`.
Executor = Callable[[Invocation], Sequence[Array] | None]
