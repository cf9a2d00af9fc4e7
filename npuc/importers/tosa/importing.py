"""Translates a TOSA graph node by node, and then fuses it and folds its transposes."""

from __future__ import annotations

from npuc.backend import ModelFile
from npuc.importers.building import GraphBuilder, refuse_operators
from npuc.importers.layout import fold_transposes
from npuc.importers.tosa import elementwise, layers, movement
from npuc.importers.tosa.file import INTEGERS, Graph, Node, Tensor, read_graph
from npuc.importers.tosa.fusion import fuse
from npuc.importers.tosa.nodes import Call, NotImportedError, Translation
from npuc.importers.views import reshape_op
from npuc.ir import DType, Module, Op, SourceOp, TensorType, Value, tosa
from npuc.ir.checks import LimitError
from npuc.ir.rewriter import link
from npuc.ir.shapes import MalformedError, require
from npuc.tflite.faults import DamagedError, UnsupportedError
from npuc.tflite.reader import refusing

TRANSLATIONS = {
    kind: translation
    for family in (elementwise, layers, movement)
    for translation in family.TRANSLATIONS
    for kind in translation.kinds.split()
}
_FLOAT_PROFILE = (
    "it is in TOSA's floating-point profile, and npuc reads the integer profile: "
    "quantize the model before it is exported, as docs/quantizing.md shows"
)


def import_model(file: ModelFile) -> Module:
    with refusing(file.name):
        translator = _Translator(read_graph(file.data))
        module = Module(file.name, [translator.g.function])
    refuse_operators(module, file, translator.refused)
    fuse(module.main)
    fold_transposes(module.main)
    fuse(module.main)
    return module


class _Translator:
    def __init__(self, graph: Graph) -> None:
        self.g = GraphBuilder()
        self.refused: dict[Op, str] = {}
        self._values: dict[str, Value] = {}
        _check_profile(graph)
        self.g.function.params = [self._param(tensor) for tensor in graph.inputs]
        for node in graph.nodes:
            name = node.outputs[0].name if node.outputs else ""
            self.g.begin(SourceOp(0, node.position, node.kind, name))
            try:
                self._translate(node)
            except NotImportedError as error:
                self._stand_in(node, str(error))
            except MalformedError as error:
                fault = UnsupportedError if isinstance(error, LimitError) else DamagedError
                raise fault(f"node {node.position} ({node.kind}) {error}") from None
        self.g.function.results = [self._result(tensor) for tensor in graph.outputs]

    def _param(self, tensor: Tensor) -> Value:
        param = self._values[tensor.name] = _declared(tensor)
        if tensor.type == "bool":
            param.type = TensorType(tensor.shape, DType.BOOL)
            self.g.begin(SourceOp(0, 0, "CAST", tensor.name))
            self._values[tensor.name] = self._cast(param, DType.INT8)
        return param

    def _result(self, tensor: Tensor) -> Value:
        """Each output is computed, into a tensor of its own."""
        value = self._value(tensor)
        sources = value.producer.sources if value.producer else (SourceOp(0, 0, "IDENTITY", ""),)
        if tensor.type == "bool":
            self.g.begin(sources[0])
            result = self._cast(value, DType.BOOL)
            result.name, value.name = (
                tensor.name,
                f"{value.name}/bytes" if value.producer else value.name,
            )
            return result
        if value.producer is None:
            copy = reshape_op(value, _declared(tensor))
            copy.sources = sources
            self.g.function.ops.append(link(copy))
            return copy.output
        return value

    def _cast(self, value: Value, dtype: DType) -> Value:
        return self.g.add(tosa.kind("CAST"), (value,), tosa.TosaOptions(), TensorType((), dtype))

    def _value(self, tensor: Tensor) -> Value:
        """Some writers give a constant no node."""
        if tensor.name not in self._values:
            if not tensor.stored:
                raise DamagedError(f"nothing computes {tensor.name!r}")
            self._values[tensor.name] = _constant(tensor)
        return self._values[tensor.name]

    def _translate(self, node: Node) -> None:
        if node.kind in ("CONST", "CONST_SHAPE"):
            self._values.update((tensor.name, _constant(tensor)) for tensor in node.outputs)
            return
        for tensor in *node.inputs, *node.outputs:
            if tensor.type not in INTEGERS:
                raise NotImportedError(f"on {tensor.type}")
        if node.kind not in TRANSLATIONS:
            raise NotImportedError("")
        translation = TRANSLATIONS[node.kind]
        _check_types(node, translation)
        inputs, (output,) = [self._value(tensor) for tensor in node.inputs], node.outputs
        result = translation.run(Call(self.g, node, inputs))
        if result in inputs:
            result = self.g.reshape(result, result.shape)
        if result.type != TensorType(output.shape, output.dtype):
            raise MalformedError(
                f"gives {result.dtype}{list(result.shape)}, "
                f"but its output is declared as {output.type}{list(output.shape)}"
            )
        result.name = output.name
        self._values[output.name] = result

    def _stand_in(self, node: Node, reason: str) -> None:
        inputs = [self._values[each.name] for each in node.inputs if each.name in self._values]
        outputs = list(map(_declared, node.outputs))
        self._values.update((value.name, value) for value in outputs)
        self.refused[self.g.stand_in(inputs, outputs)] = reason


def _declared(tensor: Tensor) -> Value:
    return Value(tensor.name, TensorType(tensor.shape, tensor.dtype))


def _constant(tensor: Tensor) -> Value:
    """One that is not of integers has no data, as every node that reads it is refused."""
    value = _declared(tensor)
    value.data = tensor.contents() if tensor.type in INTEGERS else None
    return value


def _check_profile(graph: Graph) -> None:
    """A few float nodes, such as those that quantize an input, are named one by one instead."""
    nodes = [node for node in graph.nodes if node.inputs]
    layers = [node for node in nodes if "CONV" in node.kind or "MATMUL" in node.kind] or nodes
    if layers and all("float" in node.inputs[0].type for node in layers):
        raise UnsupportedError(_FLOAT_PROFILE)


def _check_types(node: Node, translation: Translation) -> None:
    letters = translation.inputs
    if letters.endswith("*"):
        letters = "x" * max(1, len(node.inputs))
    fits = len(node.inputs) == len(letters) and len(node.outputs) == 1
    require(fits, f"has {len(node.inputs)} inputs and {len(node.outputs)} outputs")
    alike = {t.type for letter, t in zip(letters, node.inputs, strict=True) if letter == "x"}
    require(len(alike) == 1, f"mixes {' and '.join(sorted(alike))}")
    (source,), result = alike, node.outputs[0].type
    allowed = translation.types.split()
    if f"{source}>{result}" not in allowed and not (source == result and source in allowed):
        raise NotImportedError(f"on {source}" if source == result else f"from {source} to {result}")
