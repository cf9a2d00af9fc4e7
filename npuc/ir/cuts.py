"""Cuts the head or the tail off a model's main function, at tensors that the user names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from npuc.errors import InputError
from npuc.ir.analyses import all_values
from npuc.ir.functions import reachable, remove_functions
from npuc.ir.graph import Function, Module, Op, Signature, Value
from npuc.ir.operators import callees
from npuc.ir.rewriter import Rewriter

_MOST_LETTERS = 200


class Cut(NamedTuple):
    """Tensors that become outputs (`after`), and tensors that become inputs (`before`).

    A tensor goes by its name, its name in a signature, or `#N` for its index in the file.
    """

    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.after or self.before)

    def __str__(self) -> str:
        """As options for a shell."""
        from shlex import quote

        flags = (("--cut-before", self.before), ("--cut-after", self.after))
        return " ".join(f"{flag} {quote(name)}" for flag, names in flags for name in names)


class Kept(NamedTuple):
    """What a cut leaves of the main function."""

    params: list[Value]
    results: list[Value]
    ops: set[Op]


def apply_cut(module: Module, cut: Cut) -> None:
    """Edit `module` in place. Doing so twice changes nothing more.

    The named tensors come first among the inputs and the outputs, in the order given. The model's
    own follow: the outputs that depend on no tensor in `after`, and the inputs still read.
    """
    if not cut:
        return
    main, names = module.main, TensorNames(module)
    after, before = ([names.find(name) for name in dict.fromkeys(side)] for side in cut)
    kept = kept_by(module, after, before)
    for name, value in zip(dict.fromkeys(cut.before), before, strict=True):
        if value not in kept.params:
            raise InputError(f"cannot cut before {name!r}: no output that is kept depends on it")
    module.signatures = [
        _renamed(each, main, kept) if each.function == 0 else each for each in module.signatures
    ]
    called = reachable(module, [index for op in main.ops for index in callees(op)])
    with Rewriter(main) as rw:
        for op in main.ops:
            if op not in kept.ops:
                rw.erase(op)
            elif not set(before).isdisjoint(op.outputs):
                # Its other outputs are needed, so this one is still made, and never read.
                op.outputs = tuple(_unread(v, op) if v in before else v for v in op.outputs)
        for value in before:
            value.producer = None
        main.params = kept.params
        rw.set_results(kept.results)
    remove_functions(module, called)


def kept_by(module: Module, after: Sequence[Value], before: Sequence[Value]) -> Kept:
    main = module.main
    later = set(after)
    for op in main.ops:
        if not later.isdisjoint(op.operands):
            later.update(op.outputs)
    results = [*dict.fromkeys(after), *(value for value in main.results if value not in later)]
    ops = upstream(results, before)
    while more := [op for op in _state_writers(main, ops) if op not in ops]:
        ops |= {*more, *upstream([value for op in more for value in op.operands], before)}
    read = {*results, *(value for op in ops for value in op.operands)}
    params = [value for value in dict.fromkeys([*before, *main.params]) if value in read]
    return Kept(params, results, ops)


def upstream(values: Iterable[Value], given: Collection[Value] = ()) -> set[Op]:
    """The operators needed to compute `values`, when the tensors `given` are known."""
    pending, ops, given = list(values), set(), set(given)
    while pending:
        value = pending.pop()
        if value.producer and value.producer not in ops and value not in given:
            ops.add(value.producer)
            pending += value.producer.operands
    return ops


def _state_writers(main: Function, ops: Collection[Op]) -> list[Op]:
    """The operators that set the variables which `ops` may read, on this call or the next."""
    read = {op.attrs for op in ops if op.kind == "VAR_HANDLE"}
    calls = any(map(callees, ops))

    def is_needed(op: Op) -> bool:
        if op.kind == "ASSIGN_VARIABLE":
            handle = op.input(0).producer
            return calls or handle is None or handle.attrs in read
        return op.kind == "CALL_ONCE" and (calls or bool(read))

    return list(filter(is_needed, main.ops))


def _unread(value: Value, producer: Op) -> Value:
    return Value(f"{value.name}/unread", value.type, producer=producer)


def _renamed(signature: Signature, main: Function, kept: Kept) -> Signature:
    def entries(
        old: Iterable[tuple[str, int]], was: Sequence[Value], now: Sequence[Value]
    ) -> tuple[tuple[str, int], ...]:
        keys = {was[position]: key for key, position in old}
        return tuple((keys.get(v) or v.name or f"cut_{n}", n) for n, v in enumerate(now))

    return signature._replace(
        inputs=entries(signature.inputs, main.params, kept.params),
        outputs=entries(signature.outputs, main.results, kept.results),
    )


class TensorNames:
    """The names by which a cut knows the tensors of the main function."""

    def __init__(self, module: Module) -> None:
        self._module = module
        main = module.main
        named: defaultdict[str, list[Value]] = defaultdict(list)
        values = all_values(main)
        for value in values:
            named[value.name].append(value)
        for value in values:
            if value.source:
                named.setdefault(f"#{value.source.position}", [value])
        for signature in (each for each in module.signatures if each.function == 0):
            for keys, side in ((signature.inputs, main.params), (signature.outputs, main.results)):
                for key, position in keys:
                    named.setdefault(key, [side[position]])
        self._named: Mapping[str, list[Value]] = dict(named)

    def name_of(self, value: Value) -> str:
        """Its name, or its number if the name is shared or cannot be typed."""
        is_own = value.name and value.name.isprintable() and len(self._named[value.name]) == 1
        return value.name if is_own or not value.source else f"#{value.source.position}"

    def find(self, name: str) -> Value:
        found = self._named.get(name, [])
        computed = [value for value in found if value.data is None and not value.is_variable]
        if len(computed) == 1:
            return computed[0]
        if computed:
            numbers = ", ".join(map(self.name_of, computed[:8]))
            cause = f"{len(computed)} tensors have that name; give one of {numbers}"
        elif found:
            cause = "it is a constant or a variable, and a cut needs a tensor that is computed"
        elif any(v.name == name for f in self._module.functions[1:] for v in all_values(f)):
            cause = "it is inside a loop, a branch or another signature, not in the main graph"
        else:
            cause = f"the model has no such tensor; the nearest are {self._nearest(name)}"
        raise InputError(f"cannot cut at {name[:_MOST_LETTERS]!r}: {cause}")

    def _nearest(self, name: str) -> str:
        """Converters join the names of fused layers, so a part of a name counts as near."""
        computed = (value for value in all_values(self._module.main) if value.data is None)
        names = {each[-_MOST_LETTERS:].lower(): each for each in map(self.name_of, computed)}
        wanted = name[-_MOST_LETTERS:].lower()
        holding = sorted((each for each in names if wanted in each), key=len)
        near = dict.fromkeys([*holding[:3], *get_close_matches(wanted, names, 3, 0)])
        return ", ".join(repr(names[each]) for each in list(near)[:3])
