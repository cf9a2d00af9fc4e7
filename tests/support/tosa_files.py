"""Writes small .tosa files. That the reference model reads them too shows that they are sound."""

from typing import NamedTuple

import flatbuffers
import numpy as np

from npuc.importers.tosa import schema

BITS = {"int4": 4, "int8": 8, "int16": 16, "int32": 32, "int48": 48}


class Tensor(NamedTuple):
    name: str
    shape: tuple
    type: str
    data: bytes | None = None


def limits(type):
    if type in ("bool", "int4"):
        return (0, 1) if type == "bool" else (-7, 7)
    return -(2 ** (BITS[type] - 1)), 2 ** (BITS[type] - 1) - 1


def _stored(array, type):
    if type == "int48":
        return array.astype("<i8").reshape(-1, 1).view(np.uint8)[:, :6].tobytes()
    if type == "int4":
        nibbles = np.append(array, [0] * (array.size % 2)).astype(np.uint8) & 15
        return (nibbles[::2] | nibbles[1::2] << 4).tobytes()
    return array.astype("<i8" if type == "shape" else type).tobytes()


class TosaNet:
    """A graph under construction. `ranges` has the values that each input may take."""

    def __init__(self, seed=0, version=(1, 0)):
        self.rng = np.random.default_rng(seed)
        self.version = version
        self.tensors, self.nodes, self.inputs, self.ranges = [], [], [], []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def tensor(self, shape, type, data=None):
        self.tensors.append(Tensor(f"t{len(self.tensors)}", tuple(map(int, shape)), type, data))
        return self.tensors[-1]

    def input(self, shape, type="int8", within=None):
        self.inputs.append(self.tensor(shape, type))
        self.ranges.append(within or type.startswith("float") or limits(type))
        return self.inputs[-1]

    def constant(self, values, type="int32"):
        array = np.asarray(values)
        tensor = self.tensor(array.shape, type, _stored(array, type))
        self.nodes.append(("CONST_SHAPE" if type == "shape" else "CONST", [], [tensor], {}))
        return tensor

    def sizes(self, values):
        return self.constant(np.ravel(values), "shape")

    def random(self, shape, type="int8", within=None):
        return self.constant(self.rng.integers(*within or limits(type), shape, endpoint=True), type)

    def zero_point(self, type):
        return self.constant([self.number(-128, 127) if type == "int8" else 0], type)

    def op(self, kind, inputs, shape=None, type=None, **attributes):
        """The output is like the first input unless told otherwise."""
        result = self.tensor(inputs[0].shape if shape is None else shape, type or inputs[0].type)
        self.nodes.append((kind, inputs, [result], attributes))
        return result

    def rescale(self, x, gain, type, *, twice=False, by_channel=False, zero_points=None, **flags):
        """Multiplies by `gain`, or by about that much for each channel."""
        gains = gain * self.rng.uniform(0.4, 1, x.shape[-1]) if by_channel else np.array([gain])
        is_long = flags.pop("scale32", x.type != "int48")
        bits, (fractions, exponents) = 31 if is_long else 15, np.frexp(gains)
        multipliers = self.constant((fractions * 2**bits).astype(int), f"int{bits + 1}")
        inputs = [x, multipliers, self.constant(bits - exponents, "int8")]
        for index, each in enumerate((x.type, type)):
            given = zero_points and self.constant([zero_points[index]], each)
            inputs.append(given or self.zero_point(each))
        mode = schema.DOUBLE_ROUND if twice and is_long else schema.SINGLE_ROUND
        flags |= {"scale32": is_long, "rounding_mode": mode, "per_channel": by_channel}
        return self.op("RESCALE", inputs, type=type, **flags)

    def samples(self, count=3):
        """Noise; then only the ends of each range and the values around 0; then noise again."""
        for number in range(count):
            arrays = []
            for tensor, (low, high) in zip(self.inputs, self.ranges, strict=True):
                values = self.rng.integers(low, high, tensor.shape, endpoint=True)
                if number == 1:
                    values = self.rng.choice([low, low + 1, -1, 0, 1, high], tensor.shape)
                elif number == 2 and tensor.type != "bool":
                    values = values >> self.rng.integers(BITS[tensor.type], size=tensor.shape)
                arrays.append(np.asarray(np.clip(values, low, high), tensor.type))
            yield arrays

    def file(self, *outputs):
        w = _Writer()
        nodes = [w.node(*node) for node in self.nodes]
        tensors = [
            w.table(
                "Tensor", name=t.name, shape=t.shape, type=schema.TYPES.index(t.type), data=t.data
            )
            for t in self.tensors
            if t.type != "shape"
        ]
        shapes = [
            w.table("Shape", name=t.name, rank=t.shape[0], data=t.data)
            for t in self.tensors
            if t.type == "shape"
        ]
        lists = {
            "operators": w.vector(nodes),
            "tensors": w.vector(tensors),
            "shapes": w.vector(shapes),
        }
        block = w.table(
            "Block", name="main", inputs=w.names(self.inputs), outputs=w.names(outputs), **lists
        )
        region = w.table("Region", name="main", blocks=w.vector([block]))
        major, minor = self.version
        version = w.table("Version", major=major, minor=minor, patch=0, draft=minor > 0)
        w.builder.Finish(w.table("Graph", version=version, regions=w.vector([region])), b"TOSA")
        return bytes(w.builder.Output())


class _Writer:
    def __init__(self):
        self.builder = flatbuffers.Builder()
        self.builder.ForceDefaults(True)

    def _leaf(self, value):
        if isinstance(value, str):
            return self.builder.CreateSharedString(value)
        if isinstance(value, bytes):
            self.builder.Prep(8, len(value))
            return self.builder.CreateByteVector(value)
        if isinstance(value, tuple | list):
            return self.builder.CreateNumpyVector(np.array(value, "<i4"))
        return value

    def table(self, table, /, **fields):
        layout = schema.LAYOUTS.get(table, {})
        stored = {name: self._leaf(value) for name, value in fields.items() if value is not None}
        self.builder.StartObject(len(layout))
        for name, value in stored.items():
            slot, scalar, default = layout[name]
            getattr(self.builder, f"Prepend{scalar}Slot")(slot, value, default)
        return self.builder.EndObject()

    def vector(self, offsets):
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return self.builder.EndVector()

    def names(self, tensors):
        return self.vector([self._leaf(tensor.name) for tensor in tensors])

    def node(self, kind, inputs, outputs, attributes):
        code = schema.OPERATORS.index(kind)
        sides = {"inputs": self.names(inputs), "outputs": self.names(outputs)}
        nan_mode = {"nan_mode": 1} if "nan_mode" in schema.LAYOUTS.get(kind, ()) else {}
        options = self.table(kind, **attributes | nan_mode)
        return self.table("Operator", op=code, attribute_type=code, attribute=options, **sides)
