"""Moves the transposes beside a dense layer into its weights.

A CNN flattens channels-first, so its channels-last form would transpose just before the first dense
layer. A decoder does the reverse just after its last.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npuc.importers.views import in_shape, reshape_op, shorten_chains
from npuc.ir import Array, Function, Op, Rewriter, Value, constant

_VIEWS = ("RESHAPE", "TRANSPOSE")
_LONGEST_CHAIN = 4


def permute_dense_layers(function: Function) -> None:
    for rewrite in (_absorb_before, _absorb_after):
        with Rewriter(function) as rw:
            for op in function.ops:
                if op.kind == "FULLY_CONNECTED" and all(v.is_constant for v in op.operands[1:]):
                    rewrite(op, rw)
        if rw.changed:
            shorten_chains(function)


def _row_order(chain: Sequence[Op], width: int) -> Array | None:
    """Where each element of a row comes from, if the chain shuffles all rows alike."""
    if all(op.kind != "TRANSPOSE" for op in chain):
        return None
    places: Array = np.arange(chain[0].input(0).type.elements, dtype=np.int32)
    for op in chain:
        if op.kind == "TRANSPOSE":
            places = places.reshape(op.input(0).shape).transpose(op.input(1).data)
    rows = places.reshape(-1, width)
    within = rows - width * np.arange(len(rows))[:, None]
    return np.asarray(within[0]) if (within == within[0]).all() else None


def _reordered(value: Value, order: Array, axis: int) -> Value:
    assert value.data is not None
    quantization = value.type.quantization
    if quantization and quantization.per_channel and axis == quantization.axis:
        quantization = replace(quantization, scales=tuple(quantization.scales[at] for at in order))
    return constant(value.name, value.data.take(order, axis), value.dtype, quantization)


def _absorb_before(dense: Op, rw: Rewriter) -> None:
    chain: list[Op] = []
    x = dense.input(0)
    while x.producer and x.producer.kind in _VIEWS and len(chain) < _LONGEST_CHAIN:
        chain.insert(0, x.producer)
        x = x.producer.input(0)
    order = _row_order(chain, dense.input(1).shape[1])
    if order is not None:
        rows = in_shape(dense.input(0), dense.input(0).shape, "/transposed")
        rw.insert(reshape_op(x, rows), before=dense)
        weights = _reordered(dense.input(1), np.argsort(order), 1)
        rw.set_inputs(dense, (rows, weights, *dense.inputs[2:]))


def _absorb_after(dense: Op, rw: Rewriter) -> None:
    chain: list[Op] = []
    y = dense.output
    while len(y.users) == 1 and not rw.is_result(y) and len(chain) < _LONGEST_CHAIN:
        (reader,) = y.users
        if reader.kind not in _VIEWS:
            break
        chain.append(reader)
        y = reader.output
    order = _row_order(chain, dense.input(1).shape[0])
    if order is not None:
        parameters = [_reordered(value, order, 0) for value in dense.operands[1:]]
        rw.set_inputs(dense, (dense.input(0), *parameters))
        dense.output.name += "/transposed"
        rw.replace(chain, [reshape_op(dense.output, y)])
