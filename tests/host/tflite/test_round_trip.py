"""What is read is what a file says, by the schema's own accessors, and writing keeps it."""

import subprocess
import sys

import flatbuffers
import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as schema

from npuc.ir import DType, SourceOp, SourceTensor, format_module, verify
from npuc.ir.operators import OPERATORS
from npuc.tflite import read_model, write_model
from support.builder import Net
from support.compare import assert_same, sampled_calls
from support.objects import packed, unpacked
from support.oracles import litert, tflm
from support.shared import case_path, each, model_path
from support.zoo import ZOO, zoo


def rewritten(data):
    return write_model(read_model(data, "model"))


def plain(item):
    """An object of the schema as dictionaries and lists, to compare."""
    if isinstance(item, list | np.ndarray):
        return [plain(element) for element in item] or None
    if hasattr(item, "__dict__"):
        return {name: plain(value) for name, value in vars(item).items()} or None
    return item or None


def meaning(data):
    """What a runtime takes from a file, whatever the numbering of tensors, buffers and codes."""
    model = unpacked(data)

    def content(buffer):
        stored = model.buffers[buffer].data
        return b"" if stored is None else bytes(stored)

    def tensor(graph, index):
        if index < 0:
            return None
        item = graph.tensors[index]
        scaling = item.quantization or schema.QuantizationParametersT()
        scales = plain(scaling.scale) and (plain(scaling.scale), set(scaling.zeroPoint))
        signature = item.shapeSignature if item.shapeSignature is not None else []
        open_axes = [axis for axis, size in enumerate(signature) if size < 0]
        stored = b"" if item.isVariable else content(item.buffer)
        return item.name, item.type, plain(item.shape), open_axes, scales, item.isVariable, stored

    def tensors(graph, indices):
        return [tensor(graph, index) for index in (() if indices is None else indices)]

    def operator(graph, op):
        code = model.operatorCodes[op.opcodeIndex]
        options = plain(op.builtinOptions) or {}
        return (
            (max(code.builtinCode, code.deprecatedBuiltinCode), code.customCode, code.version),
            [tensors(graph, side) for side in (op.inputs, op.outputs, op.intermediates)],
            {name: value for name, value in options.items() if value},
            plain(op.customOptions),
        )

    def entries(signature, maps):
        graph = model.subgraphs[signature.subgraphIndex]
        return [(entry.name, tensor(graph, entry.tensorIndex)) for entry in maps]

    return (
        [
            (g.name, tensors(g, g.inputs), tensors(g, g.outputs), [operator(g, o) for o in ops])
            for g in model.subgraphs
            for ops in [g.operators or ()]
        ],
        [
            (s.signatureKey, entries(s, s.inputs), entries(s, s.outputs))
            for s in model.signatureDefs or ()
        ],
        [(entry.name, content(entry.buffer)) for entry in model.metadata or ()],
        model.description or None,
    )


@pytest.mark.parametrize("name", ZOO)
def test_writing_what_was_read_gives_the_same_bytes(name):
    assert rewritten(zoo(name)) == zoo(name)


@pytest.mark.parametrize("path", each("cases/*.tflite", "models/*.tflite", "models/*/*.tflite"))
def test_real_models_load_and_do_not_grow(path):
    module = read_model(path.read_bytes(), path.stem)
    verify(module)
    written = write_model(module)
    assert format_module(read_model(written, path.stem)) == format_module(module)
    assert len(written) <= path.stat().st_size + 64


@pytest.mark.parametrize(
    "path",
    each(
        "cases/[a,c-z]*.tflite",
        "models/mlperf_kws.tflite",
        "models/mnist_lstm.tflite",
        "models/rnnoise.tflite",
        "models/wakeword_okay_nabu.tflite",
    ),
)
def test_real_models_keep_their_meaning(path):
    assert meaning(rewritten(path.read_bytes())) == meaning(path.read_bytes())


def test_attributes_land_in_the_fields_that_the_schema_names():
    net = Net()
    x = net.input((1, 12, 12, 2))
    data = net.tflite(net.conv(x, 3, stride=(1, 2), dilation=(3, 1), activation="RELU6"))
    options = unpacked(data).subgraphs[0].operators[0].builtinOptions
    assert (options.strideH, options.strideW) == (1, 2)
    assert (options.dilationHFactor, options.dilationWFactor) == (3, 1)
    assert options.fusedActivationFunction == tflite.ActivationFunctionType.RELU6


def test_the_operator_table_holds_only_real_builtins_and_the_hosts_kinds():
    unknown = {kind for kind in OPERATORS if not hasattr(tflite.BuiltinOperator, kind)}
    unknown -= {kind for kind in unknown if kind.startswith("CUSTOM:TOSA_")}
    assert unknown == {"REGION", "PACK_IO", "UNPACK_IO", "COPY"}


def test_values_and_operators_know_their_place_in_the_file():
    net = Net()
    module = net.module(net.softmax(net.logistic(net.input((1, 4)), name="a"), name="b"))
    assert [op.sources for op in module.main.ops] == [
        (SourceOp(0, 0, "LOGISTIC", "a"),),
        (SourceOp(0, 1, "SOFTMAX", "b"),),
    ]
    assert module.main.results[0].source == SourceTensor(0, 2)


def test_constants_are_aligned_read_only_and_stored_once():
    net = Net()
    x = net.input((1, 7))
    weights = net.rng.integers(-127, 128, (7, 7))
    data = net.tflite(net.dense(net.dense(x, 7, weights=weights), 7, weights=weights))
    stored = weights.astype(np.int8).tobytes()
    assert data.count(stored) == 1
    for op in read_model(data, "model").main.ops:
        for value in op.operands[1:]:
            assert data.index(value.data.tobytes()) % 16 == 0
            assert not value.data.flags.writeable


def test_int4_weights_are_unpacked_low_nibble_first():
    net = Net()
    weights = net.constant([[1, -2, 7]], "int4", scale=0.1)
    data = net.tflite(net.op("FULLY_CONNECTED", [net.input((1, 3)), weights], (1, 1)))
    assert bytes([0xE1, 0x07]) in [bytes(b.data) for b in unpacked(data).buffers[1:]]
    read = read_model(data, "model").main.ops[0].input(1)
    assert (read.dtype, read.data.tolist()) == (DType.INT4, [[1, -2, 7]])


def test_the_arena_plan_is_an_offset_for_each_tensor():
    net = Net()
    x = net.input((1, 4))
    y = net.dense(x, 2)
    net.model.offsets = {x: 16, y: 0}
    net.model.metadata = [("min_runtime_version", b"1.5.0")]
    model = unpacked(net.tflite(y))
    (plan,) = [entry for entry in model.metadata if entry.name == b"OfflineMemoryAllocation"]
    words = np.frombuffer(model.buffers[plan.buffer].data, "<i4")
    assert words.tolist() == [0, 1, 4, 16, -1, -1, 0]
    module = net.module()
    assert module.offsets == {module.main.params[0]: 16, module.main.results[0]: 0}
    assert module.metadata == [("min_runtime_version", b"1.5.0")]


def test_a_plan_for_another_number_of_tensors_is_dropped():
    net = Net()
    stale = np.array([0, 1, 3, 0, 16, 32], "<i4").tobytes()
    net.model.metadata = [("OfflineMemoryAllocation", stale)]
    module = net.module(net.logistic(net.input((1, 4))))
    assert (module.offsets, module.metadata) == ({}, [])


def test_buffers_after_the_flatbuffer_are_written_inline():
    data = case_path("buffers_after_flatbuffer").read_bytes()
    calls = sampled_calls(read_model(data, "model"))
    assert_same(tflm(rewritten(data), calls), litert(data, calls))


def test_old_detection_outputs_get_their_shapes():
    module = read_model(model_path("ssd_mobilenet_v1_postprocess").read_bytes(), "model")
    assert [value.shape for value in module.main.results] == [(1, 10, 4), (1, 10), (1, 10), (1,)]


def test_placeholder_sizes_that_follow_from_others_are_filled_in():
    net = Net()
    x = net.input((1, 6, 4), open_axes=(0,))
    module = net.module(net.op("RESHAPE", [x, [-1, 4]], net.like(x, (1, 4), open_axes=(0,))))
    assert module.main.results[0].shape == (6, 4)


def one_operator():
    net = Net()
    return net.tflite(net.softmax(net.input((1, 4))))


def options(record, **fields):
    item = getattr(schema, f"{record}T")()
    vars(item).update(fields)
    return item


@pytest.mark.parametrize(
    ("code", "union", "table"),
    [
        ("LSTM", "", options("LSTMOptions", cellClip=10.0, kernelType=1)),
        ("BUCKETIZE", "", options("BucketizeOptions", boundaries=[0.5, 1.5, 9.0])),
        ("RANDOM_UNIFORM", "", options("RandomOptions", seed=2**40 + 1, seed2=4)),
        ("STABLEHLO_PAD", "2", options("StablehloPadOptions", edgePaddingLow=[1, 2**40])),
        ("STABLEHLO_CUSTOM_CALL", "2", options("StablehloCustomCallOptions", callTargetName="f")),
        # Newer than the schema that npuc has.
        ("STABLEHLO_CASE", "2", options("StablehloCaseOptions", branchSubgraphIndices=[3, 4])),
    ],
)
def test_builtins_outside_the_table_keep_their_options(code, union, table):
    model = unpacked(one_operator())
    model.operatorCodes[0].builtinCode = getattr(schema.BuiltinOperator, code)
    model.operatorCodes[0].deprecatedBuiltinCode = min(model.operatorCodes[0].builtinCode, 127)
    op = model.subgraphs[0].operators[0]
    op.builtinOptionsType, op.builtinOptions = 0, None
    tag = getattr(getattr(schema, f"BuiltinOptions{union}"), type(table).__name__[:-1])
    vars(op).update({f"builtinOptions{union}Type": tag, f"builtinOptions{union}": table})
    before, after = (
        unpacked(data) for data in (packed(model), rewritten(rewritten(packed(model))))
    )
    assert plain(after.subgraphs[0].operators) == plain(before.subgraphs[0].operators)
    assert plain(after.operatorCodes) == plain(before.operatorCodes)


class NewerSoftmaxOptions:
    """With a field after those in any schema so far."""

    def Pack(self, builder: flatbuffers.Builder):
        builder.StartObject(2)
        builder.PrependFloat32Slot(0, 2.0, 0.0)
        builder.PrependInt32Slot(1, 0x5EED5EED, 0)
        return builder.EndObject()


def test_a_known_builtin_with_unknown_options_is_only_carried_through():
    model = unpacked(one_operator())
    model.subgraphs[0].operators[0].builtinOptions = NewerSoftmaxOptions()
    assert read_model(packed(model), "model").main.ops[0].kind == "BUILTIN:25"
    written = rewritten(packed(model))
    assert unpacked(written).subgraphs[0].operators[0].builtinOptions.beta == 2.0
    assert (0x5EED5EED).to_bytes(4, "little") in written


def test_reading_does_not_import_the_whole_schema_package():
    script = "import sys, npuc.tflite as t; t.read_model(sys.stdin.buffer.read(), 'm'); "
    script += "sys.exit('tflite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], input=zoo("int8")).returncode == 0
