"""Walks the nodes, and has each written by its rule. One with no rule gets a stand-in."""

from __future__ import annotations

from collections import Counter
from functools import cached_property, partial

from npuc.backend import ModelFile
from npuc.importers.onnx import protos
from npuc.importers.onnx.graph import FLOAT, Graph, quantized
from npuc.importers.onnx.inference import inferred_types
from npuc.importers.onnx.inputs import bound_types
from npuc.importers.onnx.nodes import Node, NotImportableError, importable
from npuc.importers.onnx.ops import rule_for
from npuc.importers.onnx.schema import messages
from npuc.ir import DType, Op, Shape, SourceOp, TensorType, Value
from npuc.ir.checks import LimitError, OperandTypeError
from npuc.ir.shapes import MalformedError, require
from npuc.tflite.faults import DamagedError, UnsupportedError

_SIGNED = {
    DType.INT8: DType.INT8,
    DType.UINT8: DType.INT8,
    DType.INT16: DType.INT16,
    DType.UINT16: DType.INT16,
}


def translate(
    model: messages.ModelProto, file: ModelFile
) -> tuple[Graph, dict[Op, str], dict[str, Shape]]:
    """The graph, why each stand-in in it is there, and the input shapes that were bound."""
    types, shapes = bound_types(model.graph, file)
    translation = _Translation(model, file, types)
    return translation.graph, translation.reasons, shapes


class _Translation:
    def __init__(
        self, model: messages.ModelProto, file: ModelFile, inputs: dict[str, TensorType]
    ) -> None:
        self.graph = Graph()
        self.reasons: dict[Op, str] = {}
        self._model, self._inputs, self._opset = model, inputs, protos.opset(model)
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self._values: dict[str, Value] = {}
        self._untyped: set[Value] = set()
        self._shapes: set[Value] = set()  # of untyped tensors, and what is computed from them
        outputs = [each.name for each in model.graph.output]
        self._seen = {*outputs, *file.cut.after, *file.cut.before}
        needed = protos.needed_nodes(model.graph, self._seen)
        self._readers = Counter(n for at in needed for n in protos.names_read(model.graph.node[at]))
        for name, type in inputs.items():
            self.graph.function.params.append(self._entering(name, type))
            if type.dtype is DType.FLOAT16:
                self.graph.begin(SourceOp(0, 0, "input", name))
                self._values[name] = self.graph.add("CAST", (self._values[name],), like=FLOAT)
                self.graph.shared.add(self._values[name])
        for position in needed:
            self._translate(position, model.graph.node[position])
        self.graph.function.results = [self._leaving(each) for each in model.graph.output]
        if not outputs:
            raise UnsupportedError("it has no outputs")
        if not self.reasons and all(v.data is not None for v in self.graph.function.results):
            raise UnsupportedError("none of its outputs depends on an input")

    def _entering(self, name: str, type: TensorType) -> Value:
        """A tensor that no rule makes. An integer one gets its scale when it is dequantized."""
        value = Value(name, type)
        if signed := _SIGNED.get(type.dtype):
            shift = 0 if signed is type.dtype else signed.limits[0]
            value.type = TensorType(type.shape, signed, quantized(signed, 1, shift).quantization)
            if shift:
                self.graph.unsigned.add(value)
        self._values[name] = value
        self.graph.shared.add(value)
        return value

    def _leaving(self, output: messages.ValueInfoProto) -> Value:
        value = self._find(output.name)
        declared = protos.dtype_of(output.type.tensor_type.elem_type)
        if declared is DType.FLOAT16 and value.dtype is DType.FLOAT32:
            value.name += "/q/single"
            value = self.graph.add("CAST", (value,), like=TensorType((), declared))
            value.name = output.name
        return value

    def _find(self, name: str) -> Value:
        if name not in self._values:
            if name not in self._initializers:
                raise DamagedError(f"nothing computes its tensor {name!r}")
            value = self.graph.from_file(self._initializers[name])
            if value is None:
                kind = protos.type_name(self._initializers[name].data_type)
                raise UnsupportedError(f"its tensor {name!r} is of {kind}")
            value.name = name
            self._values[name] = value
            self.graph.shared.add(value)
        return self._values[name]

    def _translate(self, position: int, proto: messages.NodeProto) -> None:
        name = proto.name or next(filter(None, proto.output))
        self.graph.begin(SourceOp(0, position, proto.op_type, name))
        inputs = [self._find(each) if each else None for each in proto.input]
        wanted = [
            each if self._readers[each] or each in self._seen else "" for each in proto.output
        ]
        attributes = {attribute.name: attribute for attribute in proto.attribute}
        node = Node(proto.op_type, inputs, attributes, wanted, self._opset)
        try:
            is_branch = proto.op_type == "If"
            rule = (
                partial(self._branch, position)
                if is_branch
                else rule_for(proto.domain, proto.op_type)
            )
            if not self._untyped.isdisjoint(inputs):
                self._stand_in(node, None)
                return
            made = rule(self.graph, node)
            made = [made] if isinstance(made, Value) else made
            importable(not any(wanted[len(made) :]), "with its further outputs")
            for each, value in zip(wanted, made, strict=False):
                if each:
                    require(each not in self._values, f"writes {each!r} a second time")
                    self._bind(each, value, node)
        except NotImportableError as error:
            self._stand_in(node, str(error))
        except OperandTypeError:
            types = dict.fromkeys(str(value.dtype) for value in inputs if value)
            self._stand_in(node, f"on {' and '.join(types)}")
        except MalformedError as error:
            fault = UnsupportedError if isinstance(error, LimitError) else DamagedError
            raise fault(f"node {position} ({proto.op_type} {name!r}) {error}") from None

    def _branch(self, position: int, graph: Graph, node: Node) -> list[Value]:
        """PyTorch writes an If on a shape, as for `squeeze`. The branch taken is inlined."""
        name = "then_branch" if node.scalar(0, "condition") else "else_branch"
        require(name in node.attributes, f"lacks its {name}")
        branch = node.attributes[name].g
        self._initializers |= {tensor.name: tensor for tensor in branch.initializer}
        outputs = [each.name for each in branch.output]
        for at in protos.needed_nodes(branch, outputs):
            self._translate(position, branch.node[at])
        results = [self._find(each) for each in outputs]
        importable(self._untyped.isdisjoint(results), "with such a branch")
        return results

    def _bind(self, name: str, value: Value, node: Node) -> None:
        graph = self.graph
        is_narrow = value.data is None and value.dtype in _SIGNED
        # Any other node only moves the integers that it is given.
        sets_type = node.type.startswith(("Q", "Cast", "If"))
        if is_narrow and not sets_type and not graph.unsigned.isdisjoint(node.inputs):
            graph.unsigned.add(value)
        if value.data is not None:
            value = graph.rearranged(value, lambda data: data) if name in self._seen else value
        elif value in graph.shared and name in self._seen:
            original, value = value, graph.add("RESHAPE", (value, graph.constant(value.shape)))
            if original in graph.unsigned:
                graph.unsigned.add(value)
        if value not in graph.shared:
            value.name = name
        if self._readers[name] != 1 or name in self._seen:
            graph.shared.add(value)
        self._values[name] = value

    def _stand_in(self, node: Node, reason: str | None) -> None:
        """Without a `reason`, the node is sound but follows one whose result has no known type."""
        outputs = []
        for name in filter(None, node.outputs):
            # A shape would be a constant, and its readers must not be blamed for a computed one.
            is_shape = node.type in ("Shape", "Size") or not self._shapes.isdisjoint(node.inputs)
            type = None if is_shape else self._inferred.get(name)
            outputs.append(self._entering(name, type or FLOAT))
            if type is None:
                self._untyped.add(outputs[-1])
            if is_shape:
                self._shapes.add(outputs[-1])
        op = self.graph.stand_in([value for value in node.inputs if value], outputs)
        if reason is not None:
            self.reasons[op] = reason

    @cached_property
    def _inferred(self) -> dict[str, TensorType]:
        """The types that ONNX's own inference finds, so that the nodes that follow are checked."""
        return inferred_types(self._model, self._inputs)
