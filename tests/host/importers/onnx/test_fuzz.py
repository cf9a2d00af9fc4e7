"""Damaged ONNX files end in a model or in one line, never in a traceback or a hang."""

import contextlib
from functools import cache

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import npuc
from npuc.importers import as_module
from npuc.importers.onnx.ops import RULES
from support.damage import attempt, damage_bytes, memory_cap
from support.onnx_cases import CASES
from support.onnx_models import quantized

INTEGERS = (0, 1, 2, 3, 5, 9, 255, 4097, 40000, 2**31, 2**62, -1, -2, -7, -(2**63))
REALS = (0.0, 1e-42, 1e-20, 1e-4, 0.5, 300.0, 1e20, 3e38, -1.0, np.inf, np.nan)
MOST_COMPILED_ELEMENTS = 20_000


@cache
def sound(name, form):
    return (quantized(CASES[name](), form) if form else CASES[name]()).SerializeToString()


def change_attribute(graph, node, rng):
    name = rng.choice([each.name for each in node.attribute] + ["axis", "pads", "strides", "group"])
    kept = [each for each in node.attribute if each.name != name]
    sizes = [rng.choice(INTEGERS) for _ in range(rng.randint(1, 5))]
    value = rng.choice([sizes[0], sizes, sizes[:2], rng.choice(REALS), "SAME_UPPER"])
    node.ClearField("attribute")
    node.attribute.extend([*kept, helper.make_attribute(name, value)][: rng.choice([-1, 99, 99])])


def change_type(graph, node, rng):
    node.op_type = rng.choice(sorted(RULES))


def change_inputs(graph, node, rng):
    names = ["", *(name for each in graph.node for name in each.input)]
    at = rng.randint(0, len(node.input))
    inputs = list(node.input)
    inputs[at : at + 1] = [rng.choice(names)] * rng.choice([0, 1, 1, 2])
    node.input[:] = inputs


def change_constant(graph, node, rng):
    for tensor in rng.sample(list(graph.initializer), min(len(graph.initializer), 1)):
        array = numpy_helper.to_array(tensor).copy()
        if array.size and rng.random() < 0.6:
            number = np.array(rng.choice(REALS if array.dtype.kind == "f" else INTEGERS))
            array.flat[rng.randrange(array.size)] = number.astype(array.dtype)
        else:
            dtype = rng.choice(["f4", "i1", "u1", "i2", "u2", "i4", "i8", "?"])
            array = rng.choice([array[None], array.ravel()[1:], array.T, array.astype(dtype)])
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def change_input(graph, node, rng):
    tensor = rng.choice(graph.input).type.tensor_type
    if not tensor.shape.dim or rng.random() < 0.3:
        tensor.elem_type = rng.randrange(24)
    elif rng.random() < 0.3:
        del tensor.shape.dim[0]
    else:
        rng.choice(tensor.shape.dim).dim_value = rng.choice(INTEGERS)


CHANGES = change_attribute, change_type, change_inputs, change_constant, change_input


def damaged(rng, forms):
    data = sound(rng.choice(sorted(CASES)), rng.choice(forms))
    if rng.random() < 0.25:
        return damage_bytes(data, rng)
    made = onnx.ModelProto.FromString(data)
    with np.errstate(all="ignore"):
        for _ in range(rng.choice([1, 1, 2])):
            rng.choice(CHANGES)(made.graph, rng.choice(made.graph.node), rng)
    return made.SerializeToString()


def use(data, compiles):
    with contextlib.suppress(npuc.JobError):
        try:
            module = as_module(data)
            size = sum(op.output.type.elements for op in module.main.ops)
            if compiles and size < MOST_COMPILED_ELEMENTS:
                npuc.compile(module, "ethos-u55-128")
        except npuc.InputError as error:
            assert "\n" not in str(error)
            return False
    return True


def try_seeds(seeds, forms):
    loaded = 0
    with memory_cap():
        for seed in seeds:
            with attempt(seed) as rng:
                loaded += use(damaged(rng, forms), compiles=seed % 8 == 0)
    assert len(seeds) // 20 < loaded < len(seeds)


def test_damaged_files():
    try_seeds(range(250), ["", "ends"])


@pytest.mark.long
@pytest.mark.parametrize("start", range(1000, 21_000, 5000))
def test_fuzz_with_many_damaged_files(start):
    try_seeds(range(start, start + 5000), ["", "ends", "ends", "qdq-u8", "qoperator", "int16"])
