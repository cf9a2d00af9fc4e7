"""Calls the four compile stages on one backend, and checks what it answers."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from npuc import registry
from npuc.backend import Artifact, Candidate, Claim, ConstantPool, Context, Refusal, Request
from npuc.config.target import BackendUse, Target
from npuc.ir import Function, Module, Op

Dump = Callable[[str, Callable[[], str]], None]


class ContractError(Exception):
    """A backend or pass broke the plugin contract. That is its author's to mend, not the user's."""


class BoundBackend:
    """One backend, as one compile uses it."""

    def __init__(
        self, use: BackendUse, target: Target, module: Module, dump: Dump | None = None
    ) -> None:
        plugin = registry.plugin_of(use.name)
        assert plugin.backend is not None
        self._call = plugin.call
        self.name = use.name
        self.backend = plugin.backend
        self.context = Context(target, use.options, module, dump=dump)
        self.is_accelerator = self.backend.custom_code is not None
        self.packs_io: bool = getattr(use.options, "pack_io", False)
        self.binds: bool = getattr(use.options, "bind_constants", self.backend.bind_constants)
        reaches, layout = self.backend.reaches, target.layout
        self.reaches = tuple(reaches(target) if reaches else (layout.arena, layout.constants))

    def annotate(self, function: Function) -> tuple[list[Claim], list[Refusal]]:
        answers = self._call.npuc_annotate(function=function, context=self.context)
        return self._sort(answers, set(function.ops), "npuc_annotate")

    def check_executors(self) -> None:
        """Warn if the backend would evaluate operators of this model that nothing can run."""
        kinds = {op.kind for function in self.context.module.functions for op in function.ops}
        wanted = kinds.intersection(self.backend.evaluates)
        if wanted and (missing := wanted - registry.executors().keys()):
            warnings.warn(
                f"the backend {self.name} needs host executors to compile "
                f"{', '.join(sorted(missing))}, and no plugin gives them, so it may refuse those "
                f"operators; see 'npuc plugins'{registry.failures_note()}",
                stacklevel=1,
            )

    def partition(self, ops: Sequence[Op]) -> tuple[list[Claim], list[Refusal]]:
        answers = self._call.npuc_partition(ops=ops, context=self.context)
        claims, refusals = self._sort(answers, set(ops), "npuc_partition")
        claimed = [op for claim in claims for op in claim.ops]
        if len(claimed) != len(set(claimed)):
            raise self.broke("npuc_partition", "put one operator in two regions")
        return claims, refusals

    def optimize(self, region: Function, request: Request) -> Iterator[Candidate]:
        offered = self._call.npuc_optimize(region=region, request=request, context=self.context)
        arena = self.context.target.layout.arena
        for candidate in offered or ():
            for fault in _faults(candidate, region, request, arena, self.reaches):
                raise self.broke("npuc_optimize", f"offered a schedule of {region.name} {fault}")
            yield candidate

    def codegen(
        self, region: Function, candidate: Candidate, offsets: Sequence[int], pool: ConstantPool
    ) -> Artifact:
        artifact = self._call.npuc_codegen(
            region=region,
            candidate=candidate,
            offsets=offsets,
            constants=pool,
            context=self.context,
        )
        if not isinstance(artifact, Artifact):
            raise self.broke("npuc_codegen", f"gave no Artifact for {region.name}")
        operands = self.backend.convention.operands
        layout, ports = self.context.target.layout, set(candidate.values.values())
        scratch = {b.memory for i, b in enumerate(candidate.buffers) if i not in ports and b.spans}
        used = {
            "payload": bool(artifact.payload),
            "constants": bool(pool.size_bytes),
            "arena": layout.arena in scratch,
            "cache": layout.cache in scratch,
        }
        for operand, is_used in used.items():
            if is_used and operand not in operands:
                fault = f"uses the {operand} in {region.name}, but its calling convention lacks it"
                raise self.broke("npuc_codegen", fault)
        return artifact

    def broke(self, hook: str, fault: str) -> ContractError:
        return ContractError(f"{hook} of the backend {self.name} {fault}")

    def _sort(
        self, answers: Iterable[Claim | Refusal] | None, asked: Collection[Op], hook: str
    ) -> tuple[list[Claim], list[Refusal]]:
        claims, refusals = [], []
        for answer in answers or ():
            if isinstance(answer, Claim):
                claims.append(answer._replace(ops=tuple(answer.ops)))
            else:
                refusals.append(answer)
            ops = answer.ops if isinstance(answer, Claim) else (answer.op,)
            if not ops or not all(op in asked for op in ops):
                raise self.broke(hook, f"answered {answer!r}, which it was not asked about")
        return claims, refusals


def _faults(
    candidate: Candidate, region: Function, request: Request, arena: str, reaches: Sequence[str]
) -> Iterator[str]:
    """What would make a sound plan of these buffers unsound once other regions join them."""
    buffers = candidate.buffers
    for buffer in buffers:
        if buffer.memory not in (arena, *reaches):
            yield f"with {buffer.name!r} in {buffer.memory}, which it does not reach"
        if any(span.start < 0 or span.end > candidate.steps for span in buffer.spans):
            yield f"that uses {buffer.name!r} outside its {candidate.steps} steps"
    passed = [value for value in region.params + region.results if value not in request.constants]
    for value in passed:
        if value not in candidate.values:
            yield f"with no buffer for {value.name!r}"
        buffer = buffers[candidate.values[value]]
        size_bytes = value.type.size_bytes
        if request.streamed and value is request.streamed.param:
            size_bytes = request.streamed.staging_bytes
        if buffer.memory != arena or buffer.size_bytes < size_bytes:
            yield f"that does not hold the whole of {value.name!r} in {arena}"
        if buffer.within and value.producer is None:
            yield f"in which the parameter {value.name!r} is a view"
    preserved = {candidate.values[value] for value in request.preserved - request.constants}
    for value in region.results:
        index = candidate.values[value]
        while index not in preserved and (within := buffers[index].within):
            index = within[0]
        if index in preserved:
            yield f"in which {value.name!r} shares bytes with a preserved parameter"
