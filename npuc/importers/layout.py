"""Layout conversion by propagation, for formats whose tensors are channels-first.

An importer puts transposes around each operator that needs its channels last. Most other operators
work in any order of axes. Each connected group of those takes the order that leaves the fewest
bytes to transpose at its edges, where the transposes then cancel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from npuc.importers.views import (
    Order,
    View,
    in_shape,
    inverse,
    is_view,
    permuted,
    reshape_op,
    shorten_chains,
    transpose_op,
)
from npuc.ir import (
    Array,
    DType,
    Function,
    Op,
    Rewriter,
    Value,
    attrs,
    constant,
    is_dynamic,
    shapes,
    tosa,
)
from npuc.ir.operators import OPERATORS

_ELEMENTWISE = frozenset(
    kind
    for kind, row in OPERATORS.items()
    if row.shapes in (shapes.same, shapes.broadcast, shapes.all_alike)
).union(map(tosa.kind, tosa.ELEMENTWISE))
_REDUCTIONS = frozenset(kind for kind, row in OPERATORS.items() if row.shapes is shapes.reduction)
# For the other kinds, each input is a tensor (t), has a row for each axis (r), lists axes (a), or
# stays as it is (-).
_ROLES = {
    **dict.fromkeys(_REDUCTIONS, "ta"),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), "tr-"),
    "CUMSUM": "ta",
    "GATHER": "t-",
    "REVERSE_V2": "ta",
    "SLICE": "trr",
    "SPLIT": "at",
    "SPLIT_V": "t-a",
    "STRIDED_SLICE": "trrr",
    "TILE": "tr",
    tosa.kind("SUM"): "ta",
    tosa.kind("TABLE"): "t-",
}
_MOST_ROUNDS = 4
_MOST_ORDERS = 8


def fold_transposes(function: Function) -> None:
    """Edits `function` in place. Its parameters and results keep their layout."""
    shorten_chains(function)
    for _ in range(_MOST_ROUNDS):
        with Rewriter(function) as rw:
            for group in _groups(function):
                if order := _better_order(group, rw):
                    _reorder(group, order, rw)
        if not rw.changed:
            return
        shorten_chains(function)


def _roles(op: Op) -> str:
    """Empty for an operator that depends on the order of its axes."""
    if op.kind in _ELEMENTWISE or op.kind == "CONCATENATION":
        roles = "t" * len(op.inputs)
    else:
        roles = _ROLES.get(op.kind, "")[: len(op.inputs)]
    if not roles or is_dynamic(op) or not all(value.type.elements for value in op.outputs):
        return ""
    rank = len(op.output.shape)
    for role, value in zip(roles, op.inputs, strict=True):
        if value and role in "ra" and not value.is_constant:
            return ""
        if value and role == "r" and value.shape[:1] != (rank,):
            return ""
    if op.kind in _REDUCTIONS and len(op.input(0).shape) != rank:
        return ""
    if tosa.name_of(op) and DType.BOOL in (op.input(0).dtype, op.output.dtype):
        return ""  # a conversion at the model's edge, inside which bools are int8
    if op.kind == "GATHER" and (len(op.input(1).shape) != 1 or not op.input(1).is_constant):
        return ""
    if op.kind == "STRIDED_SLICE" and any(op.attrs_as(attrs.StridedSliceOptions)):
        return ""
    has_channels = any(v.type.quantization and v.type.quantization.per_channel for v in op.outputs)
    return "" if has_channels or not _tensors(op, roles) else roles


def _tensors(op: Op, roles: str) -> list[Value]:
    """The computed inputs that follow the order of the axes."""
    pairs = zip(roles, op.inputs, strict=True)
    return [value for role, value in pairs if value and role == "t" and not value.is_constant]


def _groups(function: Function) -> list[list[Op]]:
    """Operators that are joined by tensors of one rank, each group in the order of execution."""
    leaders: dict[Value, Value] = {}

    def leader(value: Value) -> Value:
        while (above := leaders.get(value, value)) is not value:
            leaders[value] = leaders.get(above, above)
            value = above
        return value

    free = [op for op in function.ops if _roles(op)]
    for op in free:
        for value in *_tensors(op, _roles(op)), *op.outputs:
            if len(value.shape) == len(op.output.shape):
                leaders[leader(op.output)] = leader(value)
    groups: dict[Value, list[Op]] = {}
    for op in free:
        groups.setdefault(leader(op.output), []).append(op)
    return list(groups.values())


def _as_it_lies(value: Value) -> View:
    """A tensor as a view of the one from which its chain starts."""
    op = value.producer
    chain: list[Op] = []
    while op and is_view(op) and len(chain) < 2 * _MOST_ROUNDS:
        chain.append(op)
        op = op.input(0).producer
    view = View.dense(chain[-1].input(0).shape if chain else value.shape)
    for op in reversed(chain):
        view = view.after(op) or View.dense(op.output.shape)
    return view


def _as_wanted(
    value: Value, inside: set[Op], rw: Rewriter, depth: int = 0
) -> Iterator[View | None]:
    """How a tensor would have to lie for each reader outside the group to need no transpose."""
    if rw.is_result(value):
        yield View.dense(value.shape)
    for op in value.users:
        if is_view(op) and depth < _MOST_ROUNDS:
            for view in _as_wanted(op.output, inside, rw, depth + 1):
                yield view and view.before(op)
        elif op not in inside:
            yield View.dense(value.shape)


def _better_order(group: Sequence[Op], rw: Rewriter) -> Order | None:
    """Of two orders that cost the same, the one that moves the transposes later wins.

    A transpose so passes from group to group until it meets its inverse.
    """
    rank, inside = len(group[0].output.shape), set(group)
    entering = []
    for value in dict.fromkeys(v for op in group for v in _tensors(op, _roles(op))):
        if value.producer not in inside:
            shape, strides = _as_it_lies(value)
            ones = (1,) * (rank - len(shape))
            entering.append((value.type.size_bytes, View(ones + shape, ones + strides)))
    leaving = [
        (value.type.size_bytes, View(value.shape, view.strides))
        for op in group
        for value in op.outputs
        for view in {v.order: v for v in _as_wanted(value, inside, rw) if v}.values()
    ]

    def cost(order: Order) -> tuple[int, int]:
        early, late = (
            sum(size for size, view in edges if not view.transposed(order).is_dense)
            for edges in (entering, leaving)
        )
        return early + late, early

    unchanged = tuple(range(rank))
    largest_first = sorted(entering + leaving, key=lambda edge: -edge[0])
    orders = list(dict.fromkeys([unchanged, *(view.order for _, view in largest_first)]))
    best = min(orders[:_MOST_ORDERS], key=cost)
    return None if best == unchanged else best


def _reorder(group: Sequence[Op], order: Order, rw: Rewriter) -> None:
    """Puts transposes all around the group, for `shorten_chains` to cancel."""
    moved: dict[Value, Value] = {}
    for op in group:
        roles = _roles(op)
        for value in _tensors(op, roles):
            if value not in moved:
                moved[value] = _transposed_before(op, value, order, rw)
        inputs = [
            value and (moved.get(value) or _reordered_constant(value, role, order))
            for role, value in zip(roles, op.inputs, strict=True)
        ]
        options = _with_moved_axis(op.attrs, order)
        for value in op.outputs:
            moved[value] = in_shape(value, permuted(value.shape, order))
            (moved[value] if rw.is_result(value) else value).name += "/transposed"
        outputs = tuple(moved[value] for value in op.outputs)
        back = [transpose_op(moved[value], inverse(order), value) for value in op.outputs]
        rw.replace([op], [Op(op.kind, tuple(inputs), outputs, options, op.version), *back])


def _transposed_before(op: Op, value: Value, order: Order, rw: Rewriter) -> Value:
    shape = (1,) * (len(order) - len(value.shape)) + value.shape
    if shape != value.shape:
        value = rw.insert(reshape_op(value, in_shape(value, shape, "/expanded")), before=op).output
    result = in_shape(value, permuted(shape, order), "/transposed")
    return rw.insert(transpose_op(value, order, result), before=op).output


_REORDERINGS: dict[str, Callable[[Array, Order], Array]] = {
    "t": lambda data, order: data[(None,) * (len(order) - data.ndim)].transpose(order),
    "r": lambda data, order: data[list(order)],
    "a": lambda data, order: (data % len(order)).choose(inverse(order)),
}


def _reordered_constant(value: Value, role: str, order: Order) -> Value:
    if value.data is None or role == "-" or (role == "t" and not value.shape):
        return value
    quantization = value.type.quantization
    if quantization and quantization.per_channel:
        axis = quantization.axis + len(order) - len(value.shape)
        quantization = replace(quantization, axis=order.index(axis))
    return constant(value.name, _REORDERINGS[role](value.data, order), value.dtype, quantization)


def _with_moved_axis(options: object, order: Order) -> object:
    if isinstance(options, attrs.ConcatenationOptions | attrs.GatherOptions):
        return options._replace(axis=order.index(options.axis % len(order)))
    return options
