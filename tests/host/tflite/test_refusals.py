"""Wrong and damaged files are refused in one line that names the cause."""

import gzip
import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import npuc
from npuc import limits
from npuc.errors import InputError
from npuc.tflite import read_model
from support.builder import Net, quantized
from support.objects import packed, schema, unpacked
from support.zoo import zoo


def refusal(data):
    with pytest.raises(InputError) as caught:
        read_model(data, "m.tflite")
    (line,) = str(caught.value).splitlines()
    assert "m.tflite" in line
    return line


def archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        file.writestr("config.json", "{}")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "cause", "advice"),
    [
        (b"", "is empty", "again"),
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:0", "LFS", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "HTML", "raw file"),
        (b"\xef\xbb\xbf<?xml version='1.0'?>\n<HTML>", "HTML", "raw file"),
        ("<html></html>".encode("utf-16"), "HTML", "raw file"),
        ("\x1c\0\0\0TFL3".encode("utf-16"), "UTF-16", "again"),
        (b"404: Not Found", "is text", "read it"),
        (bytes(64), "zeros", "again"),
        (archive(), "zip", "unzip"),
        (b"\x14\0\0\0ORTM" + bytes(20), "ONNX", "convert"),
        (b"\x14\0\0\0ET12" + bytes(20), "ExecuTorch", "export"),
        (b"model.tflite".ljust(257, b"\0") + b"ustar", "tar", "unpack"),
        (b"\0\0" + archive(), "zip", "unzip"),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0", "ONNX", "npuc compile"),
        (b"\x08\x09:\xc8\x01\n\x12\n\x01X", "ONNX", "npuc compile"),
        (b"\x89HDF\r\n\x1a\n\0\0", "HDF5", "TFLiteConverter"),
        (gzip.compress(b"model"), "gzip", "unpack"),
        (b"const char model[] = {\n 0x1c, 0, 0, 0, 0x54, 0x46, 0x4C, 0x33,", "C array", ".tflite"),
        (b"\x1c\0\0\0TF", "truncated", "again"),
        (b"\x01\x02 some other format", "not a TFLite model", "TFLiteConverter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_named_with_what_to_do(data, cause, advice):
    line = refusal(data)
    assert cause in line
    assert advice in line


def test_every_truncation_that_loses_content_says_so():
    data = zoo("int8")
    for size in range(1, len(data) - 4, 7):
        assert "truncated" in refusal(data[:size])


def test_a_model_with_an_archive_of_labels_appended_is_a_model():
    assert read_model(zoo("int8") + archive(), "model").main.ops


def test_a_path_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.tflite: No such file"):
        npuc.load(tmp_path / "absent.tflite")
    with pytest.raises(InputError, match="is a directory"):
        npuc.load(tmp_path)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.tflite").open("wb") as file:
        file.truncate(limits.MODEL_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 536,870,912 bytes"):
        npuc.load(tmp_path / "big.tflite")


def convolution():
    """Tensors: 0 input, 1 filter, 2 bias, 3 the convolution's output, 4 the result."""
    net = Net()
    return net.tflite(net.logistic(net.conv(net.input((1, 4, 4, 2)), 3)))


@pytest.mark.parametrize(
    ("place", "field", "value", "cause"),
    [
        ("model", "version", 2, "schema version is 2"),
        ("model", "subgraphs", [], "has no outputs"),
        ("graph", "inputs", [], "reads 'input_0', which nothing writes"),
        ("graph", "outputs", [5], "tensor 5, but there are 5"),
        ("op", "opcodeIndex", 9, "operator code 9"),
        ("op", "inputs", [0, 1, -2], "tensor -2"),
        ("op", "inputs", [0, -1, 2], "lacks its input 'filter'"),
        ("op", "inputs", [0, 1, 2, 2], "has 4 inputs, but takes at most 3"),
        ("op", "inputs", [4, 1, 2], "before it is written, as in a cycle"),
        ("op", "outputs", [1], "has its contents already"),
        ("options", "strideW", 0, "has a stride of [1, 0]"),
        ("options", "dilationHFactor", -1, "has a dilation of [-1, 1]"),
        ("options", "strideW", 40_000, "stride_w 40,000, over the limit of 32,767"),
        ("options", "padding", 7, "padding is 7"),
        ("input", "shape", [4, 4, 2], "needs 4 dimensions"),
        ("input", "shape", [1, 4, 4, 5], "has a filter of [3, 3, 3, 2] for 5 channels"),
        ("input", "shape", [1, -4, 4, 2], "has the shape [1, -4, 4, 2]"),
        ("input", "shape", [1] * 9, "9 dimensions, over the limit of 8"),
        ("input", "shape", [0, 2**30, 2**30, 2], "over the limit of 268,435,456 bytes"),
        ("input", "type", schema.TensorType.INT2, "element type int2"),
        ("input", "type", 99, "unknown element type 99"),
        ("input", "type", schema.TensorType.INT16, "mixes int16 and int8"),
        ("input", "quantization", None, "with one scale"),
        ("filter", "shape", [3, 3, 3, 4], "108 bytes, but its buffer has 54"),
        ("filter", "buffer", 50, "is in buffer 50"),
        ("filter", "sparsity", schema.SparsityParametersT(), "is sparse"),
        ("scaling", "scale", [1.0, np.nan, 1.0], "has the scale nan"),
        ("scaling", "scale", [1.0, -1.0, 1.0], "has the scale -1.0"),
        ("scaling", "zeroPoint", [0, 1], "3 scales and 2 zero points"),
        ("scaling", "zeroPoint", [0, 200, 0], "int8 with the zero point 200"),
        ("scaling", "quantizedDimension", 3, "3 scales along axis 3"),
    ],
)
def test_a_damaged_field_is_named(place, field, value, cause):
    model = unpacked(convolution())
    graph = model.subgraphs[0]
    places = {
        "model": model,
        "graph": graph,
        "op": graph.operators[0],
        "options": graph.operators[0].builtinOptions,
        "input": graph.tensors[0],
        "filter": graph.tensors[1],
        "scaling": graph.tensors[1].quantization,
    }
    assert hasattr(places[place], field)
    setattr(places[place], field, value)
    assert cause in refusal(packed(model))


@pytest.mark.parametrize(
    ("kind", "operands", "shape", "attrs", "cause"),
    [
        ("RESHAPE", [[5, 5]], (5, 5), {}, "cannot give the shape [5, 5]"),
        ("TRANSPOSE", [[0, 0, 1]], (2, 2, 3), {}, "has the permutation [0, 0, 1]"),
        ("MEAN", [[3]], (2, 3), {}, "has the axis 3 for 3 dimensions"),
        ("PAD", [[[0, 0], [0, -1], [0, 0]]], (2, 2, 4), {}, "has the margins"),
        ("MIRROR_PAD", [[[2, 0], [0, 0], [0, 0]]], (4, 3, 4), {}, "cannot mirror"),
        ("SLICE", [[1, 0, 0], [2, 3, 4]], (2, 3, 4), {}, "cannot take [2, 3, 4] at [1, 0, 0]"),
        ("STRIDED_SLICE", [[0], [2], [0]], (2, 3, 4), {}, "has a stride of 0"),
        ("GATHER", [[0, 3]], (2, 2, 4), {"axis": 1}, "has an index outside [3]"),
        ("SQUEEZE", [], (3, 4), {"squeeze_dims": (0,)}, "cannot drop [0]"),
        ("SOFTMAX", [], None, {"beta": np.inf}, "has the beta inf"),
        ("ADD", [[1, 2, 3, 4]], None, {}, "mixes int8 and int32"),
    ],
)
def test_operands_that_contradict_each_other_are_named(kind, operands, shape, attrs, cause):
    net = Net()
    y = net.op(kind, [net.input((2, 3, 4)), *operands], shape, **attrs)
    assert f"operator 0 ({kind}) {cause}" in refusal(net.tflite(y))


def nested(depth, calls=1):
    """Branches within branches."""

    def body(net, flag, x, levels=depth):
        if not levels:
            return x
        inner = net.subgraph("inner", [flag, x])
        inner.returns(body(inner, *inner.function.params, levels - 1))
        indices = {"then_subgraph_index": inner.index, "else_subgraph_index": inner.index}
        for _ in range(calls):
            x = net.op("IF", [flag, flag, x], net.like(x), **indices)
        return x

    net = Net()
    return net.returns(body(net, net.input((), "bool"), net.input((1, 2))))


@pytest.mark.parametrize(
    ("field", "value"), [("shape", [1] * 9), ("type", schema.TensorType.INT16), ("type", 99)]
)
def test_what_npuc_lacks_is_not_called_damage(field, value):
    model = unpacked(convolution())
    setattr(model.subgraphs[0].tensors[0], field, value)
    assert refusal(packed(model)).startswith("cannot use")


def test_a_damaged_length_does_not_flood_the_message():
    model = unpacked(convolution())
    model.subgraphs[0].tensors[0].shape = [-7] * 5000
    line = refusal(packed(model))
    assert "has the shape [-7, -7" in line and len(line) < 500


def test_recursion_is_refused():
    net = nested(2)
    op = net.model.functions[1].ops[0]
    op.attrs = op.attrs._replace(else_subgraph_index=1)
    assert "recursion" in refusal(net.tflite())


def test_a_call_must_suit_its_callee():
    net = nested(1)
    (op,) = net.function.ops
    op.output.type = replace(op.output.type, shape=(1, 3))
    assert "passes int8[1, 2] as int8[1, 3]" in refusal(net.tflite())
    op.attrs = op.attrs._replace(then_subgraph_index=2)
    assert "calls subgraph 2 of 2" in refusal(net.tflite())


def test_nesting_and_the_calls_that_it_multiplies_have_limits(monkeypatch):
    assert "add up to over the limit of 200,000 operators" in refusal(nested(12, 2).tflite())
    monkeypatch.setattr(limits, "NESTING", 3)
    assert nested(3).module()
    assert "nests over the limit of 3 deep" in refusal(nested(4).tflite())


def test_the_count_of_operators_has_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "OPERATORS", 2)
    net = Net()
    y = net.tanh(net.tanh(net.tanh(net.input((1, 2)))))
    assert "has 3 operators, over the limit of 2" in refusal(net.tflite(y))


def test_a_plan_cannot_reach_past_the_greatest_arena():
    net = Net()
    x = net.input((1, 2))
    net.model.offsets = {x: limits.ARENA_BYTES}
    assert "memory plan" in refusal(net.tflite(net.tanh(x)))


def with_liberties(planned):
    """What Vela does: state among the outputs, a tensor written twice, and a reshape left out."""
    net = Net()
    x, scratch, state = net.input((1, 4)), net.tensor((64,), "uint8"), net.variable((1, 4))
    y = net.tensor((4,))
    net.op("CUSTOM:npu", [scratch, x], [state, y])
    net.op("CUSTOM:npu", [scratch, x], [y])
    z = net.op("TANH", [y], (1, 1, 4))
    net.model.offsets = {scratch: 0, x: 0, state: 16, y: 32, z: 48} if planned else {}
    return net.tflite(z)


def test_a_compiled_model_may_take_the_liberties_that_a_runtime_allows():
    module = read_model(with_liberties(planned=True), "theirs")
    assert module.main.results[0].shape == (1, 1, 4)
    with pytest.raises(InputError, match="theirs is already compiled"):
        npuc.compile(module, "reference-cpu")
    assert "has its contents already" in refusal(with_liberties(planned=False))


def test_what_converters_really_write_is_put_in_order():
    net = Net()
    x = net.input((1, 3, 3, 2))
    y = net.dequantize(net.depthwise(x), scale=0.5)
    bias = net.function.ops[0].input(2)
    bias.type = replace(bias.type, quantization=quantized([0.1, 0.2], axis=3))
    module = net.module(y)
    assert module.main.ops[0].input(2).type.quantization.axis == 0
    assert module.main.results[0].type.quantization is None
