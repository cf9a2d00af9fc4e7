"""Runs the source in ONNX Runtime, with the inputs and outputs that its import has."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from npuc.backend import ModelFile
from npuc.importers.onnx import protos
from npuc.ir import Array, Function

VERSION: str = onnxruntime.__version__
_ONLY_FATAL = 4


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
