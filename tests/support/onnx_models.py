"""Small ONNX models from text, quantized as users' tools do it, with ONNX Runtime as oracle."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization

import npuc
from npuc.importers.onnx.runtime import avoid_saturation

_HEADER = '<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1, "mine": 1]>'
# What `quantize_static` is told, by form.
_Type, _Format = quantization.QuantType, quantization.QuantFormat
FORMS = {
    "qdq": {"per_channel": True},
    "qdq-u8": {"activation_type": _Type.QUInt8, "weight_type": _Type.QUInt8, "per_channel": True},
    "qoperator": {"quant_format": _Format.QOperator, "activation_type": _Type.QUInt8},
    "qoperator-s8": {"quant_format": _Format.QOperator, "per_channel": True},
    "qoperator-u8": {
        "quant_format": _Format.QOperator,
        "activation_type": _Type.QUInt8,
        "weight_type": _Type.QUInt8,
    },
    "int16": {"activation_type": _Type.QInt16, "per_channel": True},
}


def model(nodes, inputs="float[1,4,9,8] x", outputs="y", opset=21, **constants):
    """`nodes` are in ONNX's text form.

    A constant is a tuple for seeded floats of that shape, an array, or else floats or int64.
    """
    declared = ", ".join(f"float {name}" for name in outputs.split())
    made = onnx.parser.parse_model(
        f"{_HEADER.format(opset)} g ({inputs}) => ({declared}) {{ {nodes} }}"
    )
    for output in made.graph.output:
        output.ClearField("type")
    rng = np.random.default_rng(0)
    for name, value in constants.items():
        array = rng.normal(0, 0.3, value) if isinstance(value, tuple) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        made.graph.initializer.append(numpy_helper.from_array(array, name))
    return made


def noise(made, seed=1):
    rng, constants = np.random.default_rng(seed), {each.name for each in made.graph.initializer}
    feeds = {}
    for each in made.graph.input:
        tensor = each.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = [dim.dim_value or 1 for dim in tensor.shape.dim]
        if dtype.kind == "f":
            array = rng.normal(0.2, 1, shape)
        else:
            array = rng.integers(0, 256 if dtype.itemsize == 1 else 5, shape)
        if each.name not in constants:
            feeds[each.name] = array.astype(dtype)
    return feeds


def runtime(made, feeds, also=()):
    """The outputs by name, and the tensors `also` with them. No optimization changes them."""
    copy = onnx.ModelProto.FromString(made.SerializeToString())
    names = [each.name for each in copy.graph.output]
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in also if name not in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    avoid_saturation(copy.graph)
    session = onnxruntime.InferenceSession(copy.SerializeToString(), options)
    names = [each.name for each in copy.graph.output]
    return dict(zip(names, session.run(names, feeds), strict=True))


def _described(name, array):
    type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, type, array.shape)


def typed(made):
    """The model, with the types of its outputs filled in."""
    for output, array in zip(made.graph.output, runtime(made, noise(made)).values(), strict=True):
        output.CopyFrom(_described(output.name, array))
    return made


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, made):
        self._feeds = (noise(made, seed) for seed in range(2))

    def get_next(self):
        return next(self._feeds, None)


def quantized(made, form="qdq"):
    """By ONNX Runtime's tool. The form "ends" leaves all inner tensors without a scale.

    The form "default" gives scales only to the operators that the tool picks by itself.
    """
    if form == "ends":
        return _at_the_ends(typed(made))
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(4)
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
            onnx.save(typed(made), source)
            options = {"extra_options": {"ForceQuantizeNoInputCheck": True}, **FORMS.get(form, {})}
            if form != "default" and "quant_format" not in options:
                kinds = {node.op_type for node in made.graph.node}
                options["op_types_to_quantize"] = sorted(kinds)
            quantization.quantize_static(source, result, _Samples(made), **options)
            return onnx.load(result)
    finally:
        logging.disable(logging.NOTSET)


def _at_the_ends(made):
    """As quantization-aware training exports: the weights are floats behind a QuantizeLinear."""
    feeds, graph = noise(made), made.graph
    arrays = feeds | runtime(made, feeds)
    kinds = "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"
    filters = {name for node in graph.node if node.op_type in kinds for name in node.input[1:2]}
    arrays |= {t.name: numpy_helper.to_array(t) for t in graph.initializer if t.name in filters}
    nodes, outputs = list(graph.node), {each.name for each in graph.output}
    for name, array in arrays.items():
        if array.dtype != np.float32:
            continue
        low, high = min(array.min(), 0), max(array.max(), 0)
        low, high = (-max(-low, high), max(-low, high)) if name in filters else (low, high)
        scale = np.float32((high - low) / 254 or 1)
        parameters = [f"{name}_scale", f"{name}_zero"]
        values = scale, np.int8(round(-127 - low / scale))
        graph.initializer.extend(map(numpy_helper.from_array, values, parameters))
        for node in nodes:
            for names in (node.input, node.output):
                names[:] = [f"{name}_inner" if each == name else each for each in names]
        source, result = (f"{name}_inner", name) if name in outputs else (name, f"{name}_inner")
        nodes.append(helper.make_node("QuantizeLinear", [source, *parameters], [f"{name}_q"]))
        nodes.append(helper.make_node("DequantizeLinear", [f"{name}_q", *parameters], [result]))
    graph.ClearField("node")
    graph.node.extend(nodes)
    return made


def steps_apart(made, feeds):
    """For each quantized tensor, how far npuc is from ONNX Runtime, given the same ones before.

    Each becomes an output, and its readers take it from a new input.
    """
    made = onnx.ModelProto.FromString(made.SerializeToString())
    graph, varying = made.graph, set(feeds)
    while (
        more := {o for n in graph.node if varying & {*n.input} for o in n.output} - varying - {""}
    ):
        varying |= more
    arrays = runtime(made, feeds, sorted(varying - set(feeds)))
    stored = {n: a for n, a in arrays.items() if a.dtype.kind in "iu" and a.itemsize <= 2}
    for node in graph.node:
        node.input[:] = [f"{name} given" if name in stored else name for name in node.input]
    given = {f"{name} given": array for name, array in stored.items()}
    graph.input.extend(_described(*each) for each in given.items())
    graph.ClearField("output")
    graph.output.extend(_described(*each) for each in stored.items())
    found = npuc.run(made.SerializeToString(), feeds | given) if stored else []
    return {
        name: int(np.abs(ours.astype(int) - theirs).max())
        for (name, theirs), ours in zip(stored.items(), found, strict=True)
    }


def on_the_cpu(compilation):
    """The kinds left on the CPU, other than the conversions of float inputs and outputs."""
    main = compilation.module.main
    return [
        op.kind
        for op in main.ops
        if not op.kind.startswith("CUSTOM:")
        and not (op.kind == "QUANTIZE" and op.input(0) in main.params)
        and not (op.kind == "DEQUANTIZE" and op.output in main.results)
    ]
