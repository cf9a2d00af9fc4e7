"""Files that an interpreter runs are taken, with a warning for what was mended."""

import numpy as np
import pytest

import npuc
from npuc.ir.attrs import OpaqueOptions
from npuc.tflite import read_model
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.objects import packed, schema, unpacked
from support.oracles import litert, tflm


def model():
    """Tensors: 0 input, 1 filter, 2 bias, 3 the depthwise convolution's output, 4 the result."""
    net = Net()
    y = net.depthwise(net.input((1, 4, 4, 3)), multiplier=1)
    net.returns(net.op("RELU", [y])).signature("key")
    return unpacked(net.tflite())


def check(edited, interpreter):
    module = read_model(packed(edited), "m")
    calls = sampled_calls(module, 2)
    assert_same(run_calls(module, calls), interpreter(packed(edited), calls))
    assert npuc.verify(module, npuc.compile(module, "ethos-u55-128"), samples=1).passed
    return module


@pytest.mark.filterwarnings("ignore:model")
@pytest.mark.parametrize(
    ("place", "field", "value", "interpreter", "warning"),
    [
        ("output name", "tensorIndex", 5, tflm, "'key' is stale.*repaired"),
        ("output name", "tensorIndex", 3, litert, "'key' is stale.*repaired"),
        ("signature", "subgraphIndex", 4, tflm, "subgraph that is gone"),
        ("model", "metadata", [schema.MetadataT("notes", 99)], tflm, "buffer that is gone"),
        ("graph", "inputs", [0, 0], tflm, "is two inputs"),
        ("options", "depthMultiplier", 0, litert, "multiplier of 1"),
        ("options", "padding", 1, litert, "the computed shape is used"),
        ("filter scales", "quantizedDimension", 1, litert, "taken along axis 3"),
        ("bias scales", "scale", [1.0, 2.0], tflm, "scales are ignored"),
    ],
)
def test_a_stale_field_is_mended(place, field, value, interpreter, warning):
    edited = model()
    graph, signature = edited.subgraphs[0], edited.signatureDefs[0]
    places = {
        "model": edited,
        "graph": graph,
        "signature": signature,
        "output name": signature.outputs[0],
        "options": graph.operators[0].builtinOptions,
        "filter scales": graph.tensors[1].quantization,
        "bias scales": graph.tensors[2].quantization,
    }
    assert hasattr(places[place], field)
    setattr(places[place], field, value)
    with pytest.warns(UserWarning, match=warning):
        check(edited, interpreter)


def test_a_tensor_that_nothing_uses_may_be_anything():
    edited = model()
    edited.subgraphs[0].tensors.append(schema.TensorT([1] * 9, schema.TensorType.INT8))
    check(edited, tflm)


def test_an_operator_may_write_over_its_input():
    edited = model()
    graph = edited.subgraphs[0]
    graph.operators[1].outputs = graph.outputs = [3]
    edited.signatureDefs = None
    check(edited, tflm)


def test_an_operator_on_integers_with_no_scale_is_left_to_the_interpreter():
    net = Net()
    edited = unpacked(net.tflite(net.max_pool(net.input((1, 4, 4, 1)))))
    for tensor in edited.subgraphs[0].tensors:
        tensor.quantization = None
    compilation = npuc.compile(packed(edited), "ethos-u55-128")
    assert isinstance(compilation.module.main.ops[0].attrs, OpaqueOptions)
    calls = [[np.arange(16, dtype=np.int8).reshape(1, 4, 4, 1)]]
    assert tflm(compilation.tflite, calls)[0][0].ravel().tolist() == [5, 7, 13, 15]
