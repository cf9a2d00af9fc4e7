"""Seeded models in the forms that today's converters and TFLite Micro's tools write.

Each comes with its oracle: the interpreter that runs that very file or, where none does, a plain
twin of the file that TFLite Micro runs.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import flatbuffers
import numpy as np

from support.builder import Net
from support.objects import packed, schema, unpacked
from support.oracles import litert, tflm


class Converted(NamedTuple):
    data: bytes
    oracle: Callable
    cpu_kinds: frozenset = frozenset()


def _in(interpreter, data, **rest):
    return Converted(data, partial(interpreter, data), **rest)


def _add_buffer(model, data):
    model.buffers.append(schema.BufferT(data=np.frombuffer(bytes(data), np.uint8)))
    return len(model.buffers) - 1


def _add_tensor(model, data):
    tensors = model.subgraphs[0].tensors
    buffer = _add_buffer(model, data)
    tensors.append(schema.TensorT(shape=[len(data)], type=schema.TensorType.UINT8, buffer=buffer))
    return len(tensors) - 1


def _code(model, builtin, custom=None):
    code = schema.OperatorCodeT(min(builtin, 127), custom, 1, builtin)
    model.operatorCodes.append(code)
    return len(model.operatorCodes) - 1


def _layer(seed, kinds=("conv", "depthwise", "dense")):
    """A model of one layer as objects, with its filter tensor and the generator."""
    net = Net(seed)
    x, kind = net.input((1, 4, 4, 8)), kinds[seed % len(kinds)]
    options = {"per_channel": seed % 5 < 3}
    y = net.depthwise(x, **options) if kind == "depthwise" else getattr(net, kind)(x, 4, **options)
    model = unpacked(net.tflite(y))
    graph = model.subgraphs[0]
    return model, graph.tensors[graph.operators[0].inputs[1]], net.rng


def _feed_filter(model, code, inputs):
    graph = model.subgraphs[0]
    position = graph.operators[0].inputs[1]
    graph.tensors[position].buffer = 0
    graph.operators.insert(0, schema.OperatorT(code, inputs, [position]))


def _decoding(model, encoded, header, tables):
    ancillary = bytes([header[0], 1, 0, 0, 1, *header[1:]]).ljust(16, b"\0") + tables
    inputs = [_add_tensor(model, data) for data in (encoded + bytes(8), ancillary)]
    _feed_filter(model, _code(model, schema.BuiltinOperator.CUSTOM, "TFLM_DECODE"), inputs)
    return _in(tflm, packed(model))


def _indices(filter, rng):
    """A width, an index for each weight, those packed, and a table for each channel."""
    bits = int(rng.integers(1, 8))
    indices = rng.integers(2**bits, size=filter.shape, dtype=np.uint8)
    fields = np.unpackbits(indices.reshape(-1, 1), axis=1)[:, -bits:]
    tables = rng.integers(-127, 128, (len(filter.quantization.scale), 2**bits), np.int8)
    return bits, indices, np.packbits(fields).tobytes(), tables


def look_up(seed):
    model, filter, rng = _layer(seed)
    bits, _, encoded, tables = _indices(filter, rng)
    return _decoding(model, encoded, [0, bits, 2**bits], tables.tobytes())


def pruned(seed):
    model, filter, rng = _layer(seed)
    kept = rng.random(np.prod(filter.shape)) < 0.4
    values = rng.integers(-127, 128, kept.sum(), np.int8)
    return _decoding(model, np.packbits(kept).tobytes(), [2], values.tobytes())


def huffman(seed):
    """The codes are 0, 10, 110 and 111. A table of two bits leads to one of one bit."""
    model, filter, rng = _layer(seed)
    wide = seed % 2
    a, b, c, d = map(int, rng.integers(256, size=4))
    rows = [(17, a), (17, a), (18, b), (0, 1), (17, c), (17, d)]
    table = np.array([head << (27 if wide else 11) | value for head, value in rows])
    text = "".join(rng.choice(["0", "10", "110", "111"], np.prod(filter.shape)))
    encoded = np.packbits(list(map(int, text))).tobytes()
    return _decoding(model, encoded, [1, 0x10 | wide], table.astype(f"<u{2 << wide}").tobytes())


def compression_metadata(seed):
    """TFLite Micro's wheel is built without this older form."""
    model, filter, rng = _layer(seed)
    bits, indices, encoded, tables = _indices(filter, rng)
    by_channel = np.moveaxis(indices, filter.quantization.quantizedDimension, 0)
    values = np.take_along_axis(tables, by_channel.reshape(len(tables), -1), 1)
    values = np.moveaxis(
        values.reshape(by_channel.shape), 0, filter.quantization.quantizedDimension
    )
    filter.buffer = _add_buffer(model, values.tobytes())
    twin = packed(model)
    filter.buffer = _add_buffer(model, encoded)
    builder = flatbuffers.Builder()
    builder.StartObject(3)
    builder.PrependInt32Slot(0, model.subgraphs[0].tensors.index(filter), 0)
    builder.PrependUint32Slot(1, _add_buffer(model, tables.tobytes()), 0)
    builder.PrependUint8Slot(2, bits, 0)
    table = builder.EndObject()
    for slot in (0, 1):  # the subgraph, then the root
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(table)
        vector = builder.EndVector()
        builder.StartObject(2)
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
        table = builder.EndObject()
    builder.Finish(table)
    model.metadata = [
        schema.MetadataT("COMPRESSION_METADATA", _add_buffer(model, builder.Output()))
    ]
    return Converted(packed(model), partial(tflm, twin))


def sparse(seed):
    """Compressed rows of blocks, which are 1, 2 or 4 wide."""
    model, filter, rng = _layer(seed, ["conv"])
    block = 1 << seed % 3
    *outer, depth = filter.shape
    kept = rng.random((np.prod(outer), depth // block)) < 0.5
    rows = schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Uint16Vector,
        arraySegments=schema.Uint16VectorT([0, *np.cumsum(kept.sum(axis=1))]),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=schema.Uint8VectorT(list(kept.nonzero()[1])),
    )
    levels = [schema.DimensionMetadataT(denseSize=size) for size in (*outer, block)]
    levels = [*levels[:3], rows, *levels[3:] * (block > 1)]
    stored = schema.TensorT(filter.shape, filter.type, quantization=filter.quantization)
    stored.sparsity = schema.SparsityParametersT(
        list(range(len(levels))), [3] * (block > 1), levels
    )
    stored.buffer = _add_buffer(model, rng.integers(-127, 128, kept.sum() * block, np.int8))
    tensors = model.subgraphs[0].tensors
    tensors.append(stored)
    _feed_filter(model, _code(model, schema.BuiltinOperator.DENSIFY), [len(tensors) - 1])
    return _in(litert, packed(model))


def int2(seed):
    model, filter, rng = _layer(seed, ["dense"])
    filter.type = schema.TensorType.INT2
    filter.buffer = _add_buffer(model, rng.bytes(np.prod(filter.shape) // 4))
    filter.quantization.scale = filter.quantization.scale * 50
    graph = model.subgraphs[0]
    bias = graph.tensors[graph.operators[0].inputs[2]]
    bias.quantization.scale = bias.quantization.scale * 50
    bias.buffer = _add_buffer(model, rng.integers(-50, 50, 4, np.int32).tobytes())
    return _in(litert, packed(model))


def composite(seed):
    """One decomposition is called twice, and itself calls another. A second result is an input."""
    net = Net(seed)
    x = net.input((1, 3, 2 + seed % 7))
    outer, inner = net.subgraph("outer", [x]), net.subgraph("inner", [x])

    def call(caller, callee, value):
        outputs = [caller.like(result) for result in callee.function.results]
        return caller.op(f"CUSTOM:{callee.index}", [value], outputs)

    (v,) = inner.function.params
    inner.returns(inner.add(v, inner.random(x.shape[-1:])), v)
    outer.returns(outer.binary("MAXIMUM", *call(outer, inner, *outer.function.params)))
    (y,) = call(net, outer, x)
    model = unpacked(net.tflite(*call(net, outer, y)))
    for op in (op for graph in model.subgraphs for op in graph.operators):
        if callee := model.operatorCodes[op.opcodeIndex].customCode:
            op.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
            op.builtinOptions2 = schema.StableHLOCompositeOptionsT("test.step", int(callee), [0])
    for code in (code for code in model.operatorCodes if code.customCode):
        code.customCode, code.deprecatedBuiltinCode = None, 127
        code.builtinCode = schema.BuiltinOperator.STABLEHLO_COMPOSITE
    return _in(litert, packed(model))


def matmul_by_channel(seed):
    """The twin multiplies by each column alone, which has one scale."""
    adj_x, adj_y, batch = seed & 1, seed >> 1 & 1, [(), (2,), (1, 1, 1)][seed % 3]
    rng = np.random.default_rng(seed)
    weights = rng.integers(-127, 128, (*batch, 5, 3))
    scales = rng.uniform(0.002, 0.01, 3)

    def product(net, data, scale):
        data = data.swapaxes(-1, -2) if adj_y else data
        right = net.constant(data, "int8", scale, axis=data.ndim - 1 - adj_y)
        y = net.tensor(
            (*np.broadcast_shapes((2,), batch), 4, np.size(scale)), scale=0.1, zero_point=3
        )
        return net.op("BATCH_MATMUL", [*net.function.params, right], y, adj_x=adj_x, adj_y=adj_y)

    net, twin = Net(), Net()
    for each in (net, twin):
        each.input((2, 5, 4) if adj_x else (2, 4, 5))
    columns = [product(twin, weights[..., [n]], scale) for n, scale in enumerate(scales)]
    data = net.tflite(product(net, weights, scales))
    return Converted(data, partial(tflm, twin.tflite(twin.concat(columns))))


def growing_slices(seed, gap=1):
    """A loop that stores a row in each round, as Keras does. Another `gap` is no update.

    With an odd seed, the first row is left as it was.
    """
    net, steps = Net(seed), 2 + seed % 4
    x = net.input((steps, 1, 6))

    def body(net, step, rows, x):
        def vector(first, rest):
            parts = [net.op("RESHAPE", [first, [1]], (1,)), net.constant([rest, rest])]
            return net.concat(parts, 0)

        row = net.reshape(net.op("GATHER", [x, step], (1, 6)), (1, 1, 6))
        at = net.op("ADD", [step, 1]) if seed % 2 else step
        row = net.add(row, net.random((6,)), scale=rows.scale, zero_point=rows.zero_point)
        head, tail = (net.like(rows, (1, 1, 6), open_axes=(0,)) for _ in range(2))
        net.op("SLICE", [rows, [0, 0, 0], vector(at, -1)], head)
        net.op("SLICE", [rows, vector(net.op("ADD", [at, gap]), 0), [-1, -1, -1]], tail)
        joined = net.op("CONCATENATION", [head, row, tail], net.like(rows, open_axes=(0,)), axis=0)
        return [net.op("ADD", [step, 1]), joined, x]

    def condition(net, step, *_):
        return [net.op("LESS", [step, steps - seed % 2], net.tensor((), "bool"))]

    _, rows, _ = net.while_loop([net.constant(0), net.random(x.shape), x], condition, body)
    kinds = {"WHILE", "LESS", "ADD", "GATHER", "CONCATENATION", "RESHAPE", "SLICE", "MUL"}
    return _in(litert, net.tflite(rows), cpu_kinds=frozenset(kinds))


def computed_size(seed):
    """The size of a resize comes from SHAPE. Older converters do not mark the placeholders."""
    net, marked = Net(seed), seed % 2
    x = net.input((1, 2 + seed % 3, 3, 2), open_axes=(0,) * marked)
    shape = net.op("SHAPE", [x], net.tensor((4,), "int32"))
    size = net.op("MUL", [net.op("STRIDED_SLICE", [shape, [1], [3], [1]], (2,)), [2, 2]])
    later = {"open_axes": (0, 1, 2) * marked}
    y = net.op("RESIZE_NEAREST_NEIGHBOR", [x, size], net.like(x, (1, 1, 1, 2), **later))
    return _in(litert, net.tflite(net.conv(y, 3, **later)))


KINDS = {
    make.__name__: make
    for make in (
        *(look_up, pruned, huffman, compression_metadata, sparse, int2),
        *(composite, matmul_by_channel, growing_slices, computed_size),
    )
}
