"""PAD and PADV2."""

from __future__ import annotations

from collections.abc import Sequence

from npuc.ir import Op, Value
from npuc_ethosu.lower.builder import Builder, Padded
from npuc_ethosu.lower.rules import INTEGERS, SHAPES, Lowering, integers, require_one_type
from npuc_ethosu.lower.strided import Strided


def split_border(
    whole: Strided, before: Sequence[int], inner_shape: Sequence[int]
) -> tuple[Strided, list[Strided]]:
    """The inside of a padded view, and the boxes around it."""
    border = []
    for axis, (start, count) in enumerate(zip(before, inner_shape, strict=True)):
        for first, end in (0, start), (start + count, whole.shape[axis]):
            if first < end:
                border.append(whole.cut(axis, first, end - first))
        whole = whole.cut(axis, start, count)
    return whole, border


def pad(b: Builder, source: Strided, target: Strided, before: Sequence[int], fill: int) -> None:
    inside, border = split_border(target, before, source.shape)
    b.copy(source, inside)
    for box in border:
        b.fill(box, fill)


def margins(op: Op) -> list[tuple[int, int]]:
    """What a padding operator adds before and after each axis."""
    source: Value = op.input(0)
    require_one_type(source, op.output)
    flat = integers(op.input(1), 2 * len(source.shape))
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    shape = tuple(size + sum(pair) for size, pair in zip(source.shape, pairs, strict=True))
    SHAPES.require(min(flat, default=0) >= 0 and shape == op.output.shape, list(op.output.shape))
    return pairs


def _pad(op: Op, b: Builder) -> None:
    before = tuple(start for start, _ in margins(op))
    fill = op.output.zero_point
    if given := op.optional(2):
        require_one_type(given, op.output)
        (fill,) = integers(given, 1)
    source = b.read(op.input(0))
    pad(b, source, b.write(op.output), before, fill)
    b.padded[op.output] = Padded(source, before, fill)


LOWERINGS = (
    Lowering(
        ("PAD", "PADV2"),
        _pad,
        "Free before a convolution or max pool, and merged into an ADD, SUB or MUL. Otherwise the"
        " producer writes the inside and only the border is filled.",
        types=INTEGERS,
        quantized=False,
    ),
)
