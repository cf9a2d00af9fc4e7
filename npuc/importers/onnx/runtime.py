"""Runs the source in ONNX Runtime, with the inputs and outputs that its import has."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from npuc.backend import ModelFile
from npuc.importers.onnx import protos
from npuc.ir import Array, Function

VERSION: str = onnxruntime.__version__
_ONLY_FATAL = 4
_INT8, _UINT8 = onnx.TensorProto.INT8, onnx.TensorProto.UINT8


def avoid_saturation(graph: onnx.GraphProto) -> None:
    """Gives the QOperator layers that have uint8 inputs the same weights as uint8.

    On x86 without VNNI, ONNX Runtime clips sums of uint8 times int8 to 16 bits, which can move a
    result by dozens of steps. Its remedy for that is one of its optimizations.
    """
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type not in ("QGemm", "QLinearConv", "QLinearMatMul"):
            continue
        types = [tensors[name].data_type if name in tensors else 0 for name in node.input[:6]]
        if [types[2], types[3], types[5]] != [_UINT8, _INT8, _INT8]:
            continue
        for index in (3, 5):
            name = f"{node.input[index]} (unsigned)"
            if name not in tensors:
                shifted = numpy_helper.to_array(tensors[node.input[index]]).view(np.uint8) ^ 128
                tensors[name] = numpy_helper.from_array(np.asarray(shifted, np.uint8), name)
                graph.initializer.append(tensors[name])
            node.input[index] = name


class OnnxRuntime:
    """Its optimizations are off: they change its results, and differently on each CPU.

    `function` is the import, which may have been cut. `transposed` names its channels-last edges.
    The library's errors, which share no base class, pass through.
    """

    def __init__(self, file: ModelFile, function: Function, transposed: Sequence[str]) -> None:
        self._inputs = [value.name for value in function.params]
        self._outputs = [value.name for value in function.results]
        self._transposed = transposed
        model = protos.parse(file)
        graph = model.graph
        nodes = [graph.node[at] for at in protos.needed_nodes(graph, self._outputs, self._inputs)]
        types = (helper.np_dtype_to_tensor_dtype(value.dtype.numpy) for value in function.params)
        inputs = [
            helper.make_tensor_value_info(name, type, None)
            for name, type in zip(self._inputs, types, strict=True)
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(self._outputs)]
        part = helper.make_model(
            helper.make_graph(nodes, "part", inputs, outputs, graph.initializer),
            opset_imports=model.opset_import,
            ir_version=max(model.ir_version, 4),
        )
        avoid_saturation(part.graph)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, _ONLY_FATAL
        self._session = onnxruntime.InferenceSession(
            part.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        feeds = {
            name: np.moveaxis(array, -1, 1).copy() if name in self._transposed else array
            for name, array in zip(self._inputs, arrays, strict=True)
        }
        results = zip(self._outputs, self._session.run(self._outputs, feeds), strict=True)
        return [np.moveaxis(r, 1, -1) if name in self._transposed else r for name, r in results]
