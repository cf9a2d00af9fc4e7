"""Finds the cut that rids a model of some operators, if those lie in its head or its tail."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from npuc.ir.cuts import Cut, TensorNames, kept_by, upstream
from npuc.ir.functions import reachable
from npuc.ir.graph import Module, Op, Value
from npuc.ir.operators import OPERATORS, callees

# A head and a tail together hold at most this share of the model's work. More is its body.
_MOST_WORK_CUT = 0.1


def cut_avoiding(module: Module, unwanted: Collection[Op]) -> Cut:
    """A cut that leaves none of `unwanted`. It is empty if they are in the body of the model."""
    main = module.main
    inner = {i for i, f in enumerate(module.functions) if any(op in unwanted for op in f.ops)}
    live = kept_by(module, (), ()).ops
    # What does not depend on the inputs belongs to whichever operator reads it.
    varying = _downstream(main.ops, main.params, ())
    bad = {
        op
        for op in live
        if op in unwanted or (callees(op) and not inner.isdisjoint(reachable(module, callees(op))))
    }
    work = {op: _work(op, module) for op in main.ops if op in live}
    if not any(work.values()):
        work = {op: int(op not in bad) for op in work}
    total, done = sum(work.values()), 0
    early = set()
    for op, amount in work.items():
        if op in bad and 2 * done < total and op in varying:
            early.add(op)
        done += amount
    # The order of the file is only a guess at which end an operator is near.
    for heads in (early, set(), bad & varying):
        head = _head(work, heads, varying)
        tail = _tail(list(work), bad - head, varying)
        if head & tail or sum(work[op] for op in head | tail) > _MOST_WORK_CUT * total:
            continue
        body = dict.fromkeys(op for op in work if op in varying and not (op in head or op in tail))
        before = [v for op in body for v in op.operands if v.producer in head]
        after = [v for op in body for v in op.outputs if not tail.isdisjoint(v.users)]
        if after:
            after += [v for v in main.results if v.producer in body]
        kept = kept_by(module, after, before).ops
        if kept and kept.isdisjoint(bad):
            names = TensorNames(module)
            return Cut(*(tuple(map(names.name_of, dict.fromkeys(s))) for s in (after, before)))
    return Cut()


def _head(ops: Iterable[Op], seeds: set[Op], varying: set[Op]) -> set[Op]:
    """`seeds` and what they need, up to where the model is in integers."""
    head = set(seeds)
    for op in ops:
        if any(v.producer in head and _is_converted(v) for v in op.operands):
            head.add(op)
    return (head | upstream(value for op in head for value in op.operands)) & varying


def _tail(ops: list[Op], seeds: set[Op], varying: set[Op]) -> set[Op]:
    """`seeds` and what needs them, from where the model leaves integers."""
    tail = _downstream(ops, (), seeds)
    while more := {
        value.producer
        for op in tail
        for value in op.operands
        if value.producer and value.producer in varying and _is_converted(value)
    }.difference(tail):
        tail = _downstream(ops, (), tail | more)
    return tail


def _is_converted(value: Value) -> bool:
    """A cut at such a tensor would leave its conversion on the CPU."""
    is_edge = any(op.kind == "QUANTIZE" for op in value.users) or (
        value.producer is not None and value.producer.kind == "DEQUANTIZE"
    )
    return is_edge and value.dtype.numpy.kind == "f"


def _downstream(ops: Iterable[Op], values: Iterable[Value], seeds: Collection[Op]) -> set[Op]:
    reached, found = set(values), set()
    for op in ops:
        if op in seeds or not reached.isdisjoint(op.operands):
            found.add(op)
            reached.update(op.outputs)
    return found


def _work(op: Op, module: Module) -> int:
    """Roughly the multiplications by weights, which is what the user trained and wants to keep."""
    if callees(op):
        called = (module.functions[index] for index in reachable(module, callees(op)))
        return sum(_work(each, module) for f in called for each in f.ops if not callees(each))
    roles = OPERATORS[op.kind].inputs if op.kind in OPERATORS and op.outputs else ()
    weights = sum(
        value.type.elements
        for role, value in zip(roles, op.inputs, strict=False)
        if value and role.type in ("weights", "taps") and op.kind != "DEQUANTIZE"
    )
    if op.kind == "BATCH_MATMUL":
        return op.output.type.elements * op.input(0).shape[-1]
    return weights and weights * op.output.type.elements // max(1, *op.output.shape[-1:], 1)
