"""PAD and PADV2."""

from __future__ import annotations

from collections.abc import Sequence

from npuc.ir import Op, Value
from npuc_ethosu.lower.builder import Builder, Padded
from npuc_ethosu.lower.patterns.borders import pad
from npuc_ethosu.lower.rules import INTEGERS, SHAPES, Lowering, integers, require_one_type


def margins(op: Op) -> list[tuple[int, int]]:
    """What a padding operator adds before and after each axis."""
    source: Value = op.input(0)
    require_one_type(source, op.output)
    flat = integers(op.input(1), 2 * len(source.shape))
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    shape = tuple(size + sum(pair) for size, pair in zip(source.shape, pairs, strict=True))
    SHAPES.require(min(flat, default=0) >= 0 and shape == op.output.shape, list(op.output.shape))
    return pairs


def carry_padding(b: Builder, op: Op, origins: Sequence[int | None]) -> None:
    """Keeps a padded input's border in sight. Output axis i is input axis `origins[i]`, or new."""
    if padded := b.padded.get(op.input(0)):
        axes = list(zip(padded.inner.shape, padded.inner.strides, padded.before, strict=True))
        picked = [(1, 1, 0) if origin is None else axes[origin] for origin in origins]
        shape, strides, before = (tuple(axis[field] for axis in picked) for field in range(3))
        inner = padded.inner._replace(shape=shape, strides=strides)
        b.padded[op.output] = Padded(inner, before, padded.fill)


def _pad(op: Op, b: Builder) -> None:
    before = tuple(start for start, _ in margins(op))
    fill = op.output.zero_point
    if given := op.optional(2):
        require_one_type(given, op.output)
        (fill,) = integers(given, 1)
    source = b.place(op.input(0))
    pad(b, source, b.write(op.output), before, fill)
    b.padded[op.output] = Padded(source, before, fill)


LOWERINGS = (
    Lowering(
        ("PAD", "PADV2"),
        _pad,
        "Free before a convolution or pool, and merged into an ADD, SUB or MUL. Otherwise the"
        " producer writes the inside and only the border is filled.",
        types=INTEGERS,
        quantized=False,
    ),
)
