"""Turns a compiled model's functions into C: control flow here, and operators by their backends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from npuc import registry
from npuc.c import NoKernelError
from npuc.emit.c.arena import with_live_values
from npuc.emit.c.body import Body
from npuc.emit.c.rows import RowBody, ask_for_rows
from npuc.emit.c.unit import Unit
from npuc.emit.spelling import comment
from npuc.emit.tflm.obstacles import CUT_THEM, obstacles
from npuc.errors import InputError, JobError, NpucError
from npuc.ir import Array, DType, Op, Value
from npuc.ir.attrs import CallOnceOptions, VarHandleOptions, WhileOptions
from npuc.ir.operators import CUSTOM_PREFIX, callees

if TYPE_CHECKING:
    from npuc.compilation import Compilation


class _RefusedError(JobError):
    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class _DryUnit(Unit):
    """Spells no weights, which is nearly all the work."""

    def constant(self, data: Array, attributes: str = "") -> str:
        return "NULL"


def first_refusal(compilation: Compilation) -> str | None:
    """The kind of an operator that keeps the model from being written as C, if there is one."""
    translation = Translation(compilation, _DryUnit())
    try:
        for position in (0, *(each.function for each in compilation.module.signatures)):
            translation.translate(position)
    except _RefusedError as error:
        return error.kind
    except NpucError:
        return "some of its operators"
    return None


class Translation:
    """`bodies` has each function that is reached, by position, with callees before callers.
    `conversion` is what each row of a streamed input goes through, if anything.

    Handles of resource variables are followed here, so the C names each variable directly.
    """

    def __init__(self, compilation: Compilation, unit: Unit) -> None:
        self.unit = unit
        self.bodies: dict[int, Body] = {}
        self.once_count = 0
        self.conversion: RowBody | None = None
        self._last_rows: Op | None = None
        self._compilation = compilation
        self._functions = compilation.module.functions
        self._regions = {region.call: region for region in compilation.regions}
        self._handles: dict[Value, object] = {}
        ops = [op for function in self._functions for op in function.ops]
        self._callees = {position for op in ops for position in callees(op)}
        self._variables = {value for op in ops for value in op.operands if value.is_variable}
        self._own: dict[str, Callable[[Op, Body], None]] = {
            "ASSIGN_VARIABLE": self._assign_variable,
            "CALL_ONCE": self._call_once,
            "IF": self._if,
            "READ_VARIABLE": self._read_variable,
            "VAR_HANDLE": self._var_handle,
            "WHILE": self._while,
        }

    def translate(self, position: int) -> Body:
        if position not in self.bodies:
            function = self._functions[position]
            body = Body(self._compilation, self.unit, resumes=position not in self._callees)
            for index, (op, live) in enumerate(with_live_values(function)):
                live |= self._variables
                # Where a callee runs, its caller's values are live too.
                body.live = None if position in self._callees else live
                if position == 0:
                    body.line(f"WATCH({index});")
                self._write(op, body)
            if position == 0:
                body.line(f"WATCH({len(function.ops)});")
            self.bodies[position] = body
        return self.bodies[position]

    def _write(self, op: Op, body: Body) -> None:
        feed = self._compilation.feed
        if feed and op is feed.conversion:
            self.conversion = RowBody(self._compilation, self.unit, feed)
            op, body = self.conversion.op, self.conversion
        elif feed and feed.tensor in op.operands:
            ask_for_rows(op, self._last_rows, body)
            self._last_rows = op
            return
        region = self._regions.get(op)
        name = region.name if region else op.output.name if op.outputs else ""
        kind = op.kind.removeprefix(CUSTOM_PREFIX)
        body.line(f"/* {comment(f'{kind} {name}').strip()} */")
        try:
            if op.kind in self._own:
                self._own[op.kind](op, body)
                return
            backend = region.backend if region else op.device.backend
            plugin = registry.plugin_of(backend) if backend else None
            if plugin is None or "npuc_codegen_c" not in plugin.hooks:
                raise NoKernelError(f"anything on the backend {backend}" if backend else "it")
            # A variable that only an accelerator uses has to be saved all the same.
            for value in op.operands:
                if value.is_variable:
                    body.text(value)
            plugin.call.npuc_codegen_c(op=op, region=region, code=body)
        except NoKernelError as error:
            remedy = "With --emit tflite,tflm the model is left to TFLite Micro's kernels"
            if found := obstacles(self._compilation.module):
                remedy = f"TFLite Micro is no way round, as it {found[0]}: {CUT_THEM}"
            raise _RefusedError(
                f"cannot write C for {kind!r} (output {name!r}): there is no C kernel for {error}. "
                + remedy,
                kind,
            ) from error

    def _pass(self, body: Body, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        sizes = [[value.type.size_bytes for value in values] for values in (sources, targets)]
        if sizes[0] != sizes[1]:
            raise NoKernelError("control flow whose tensors change in size")
        for source, target in zip(sources, targets, strict=True):
            if source.dtype is not DType.RESOURCE:
                _move(body, body.text(target), body.text(source), source)
            elif self._handles.setdefault(target, self._key(source)) != self._key(source):
                raise NoKernelError("a handle that may stand for more than one variable")

    def _run(self, body: Body, position: int) -> None:
        self.translate(position)
        body.line(f"TRY(function_{position}(job, arena));")

    def _if(self, op: Op, body: Body) -> None:
        condition, *arguments = op.operands
        openings = f"if ({_is_true(body, [condition])})", "else"
        for opening, position in zip(openings, callees(op), strict=True):
            with body.block(opening):
                self._pass(body, arguments, self._functions[position].params)
                self._run(body, position)
                self._pass(body, self._functions[position].results, op.outputs)

    def _while(self, op: Op, body: Body) -> None:
        """The two functions may share bytes, so values go from one to the other by the outputs."""
        test, step = (self._functions[position] for position in callees(op))
        self._pass(body, op.operands, op.outputs)
        with body.block("for (;;)"):
            self._pass(body, op.outputs, test.params)
            self._run(body, op.attrs_as(WhileOptions).cond_subgraph_index)
            body.line(f"if (!{_is_true(body, test.results)}) break;")
            self._pass(body, op.outputs, step.params)
            self._run(body, op.attrs_as(WhileOptions).body_subgraph_index)
            self._pass(body, step.results, op.outputs)

    def _call_once(self, op: Op, body: Body) -> None:
        flag = f"called[{self.once_count}]"
        self.once_count += 1
        with body.block(f"if (!{flag})"):
            self._run(body, op.attrs_as(CallOnceOptions).init_subgraph_index)
            body.line(f"{flag} = 1;")

    def _var_handle(self, op: Op, _body: Body) -> None:
        self._handles[op.output] = op.attrs_as(VarHandleOptions)

    def _key(self, handle: Value) -> object:
        if handle not in self._handles:
            raise NoKernelError("a handle that does not come from a VAR_HANDLE")
        return self._handles[handle]

    def _variable(self, op: Op, value: Value) -> str:
        state = self.unit.state(self._key(op.input(0)), value)
        if state.value.type.size_bytes != value.type.size_bytes:
            raise NoKernelError("a variable that changes in size")
        return state.name

    def _assign_variable(self, op: Op, body: Body) -> None:
        value = op.input(1)
        _move(body, self._variable(op, value), body.text(value), value)

    def _read_variable(self, op: Op, body: Body) -> None:
        _move(body, body.text(op.output), self._variable(op, op.output), op.output)


def _move(body: Body, target: str, source: str, value: Value) -> None:
    if target != source and value.type.size_bytes:
        body.call("MOVE", target, source, value.type.size_bytes)


def _is_true(body: Body, condition: Sequence[Value]) -> str:
    if not condition or (condition[0].dtype, condition[0].type.elements) != (DType.BOOL, 1):
        raise InputError("the condition of an IF or a WHILE is not a single boolean")
    return f"*({body.text(condition[0])})"
