"""Seeded damage to model files: to their bytes, and to the graphs that they hold."""

import contextlib
import faulthandler
import random
import resource
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from npuc.ir import DType, Quantization, constant
from npuc.ir.analyses import all_values
from npuc.ir.operators import OPERATORS
from npuc.tflite import read_model, write_model

_HANG_SECONDS = 120
_MEMORY_BYTES = 2 * 2**30
_INTEGERS = (0, 1, 2, 3, 4, 5, 7, 16, 17, 255, 256, 4097, 65536, 2**31 - 1, -1, -2, -5, -(2**31))
_REALS = (0.0, 1e-42, 1e-30, 1e-9, 1e-4, 0.5, 1.0, 300.0, 1e9, 3e38, -1.0, np.inf, np.nan)
_NAMES = {
    "padding": ("SAME", "VALID"),
    "fused_activation_function": ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH", "SIGN_BIT"),
    "weights_format": ("SHUFFLED4x16INT8",),
    "mode": ("REFLECT", "SYMMETRIC"),
}
_HOST_KINDS = ("REGION", "PACK_IO", "UNPACK_IO", "COPY")


@contextlib.contextmanager
def attempt(seed):
    """A hang ends the whole run, with a stack trace; anything else that escapes names its seed."""
    faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True, file=2)
    try:
        yield random.Random(seed)
    except BaseException as error:
        error.add_note(f"seed {seed}")
        raise
    finally:
        faulthandler.cancel_dump_traceback_later()


@contextlib.contextmanager
def memory_cap():
    """Growing far past the present size raises MemoryError. Only Linux tells what that size is."""
    usage, before = Path("/proc/self/statm"), resource.getrlimit(resource.RLIMIT_AS)
    if usage.exists() and before[0] == resource.RLIM_INFINITY:
        present = int(usage.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (present + _MEMORY_BYTES, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def damage_bytes(data, rng):
    data = bytearray(data)
    if rng.random() < 0.05:
        return bytes(data[: rng.randrange(len(data))])
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        at = rng.randrange(len(data))
        data[at] = rng.choice([0, 0x7F, 0xFF, rng.randrange(256), data[at] ^ 1 << rng.randrange(8)])
    return bytes(data)


def damage_words(data, rng):
    """Offsets, lengths, indices and sizes are aligned words: give some a likely wrong value."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = 4 * rng.randrange(len(data) // 4)
        other = 4 * rng.randrange(len(data) // 4)
        (word,) = struct.unpack_from("<i", data, at)
        integer = rng.choice([word + rng.choice([-4, -1, 1, 4]), rng.choice(_INTEGERS)])
        choices = [struct.pack("<I", integer % 2**32), struct.pack("<f", rng.choice(_REALS))]
        data[at : at + 4] = rng.choice([*choices, choices[0], data[other : other + 4]])
    return bytes(data)


def damage_stretch(data, rng):
    """What a bad copy does: bytes lost, added or blanked, or line ends converted."""
    at, length = rng.randrange(len(data)), rng.choice([1, 4, 16, 512])
    head, tail = data[:at], data[at:]
    tails = [tail[length:], rng.randbytes(length) + tail, bytes(length) + tail[length:]]
    return head + rng.choice([*tails, bytes(len(tail)), tail.replace(b"\n", b"\r\n")])


def damage_graph(data, rng):
    """A well-formed flatbuffer of a graph that may make no sense, which gets further than noise."""
    module = read_model(data, "model")
    module.signatures = []
    for _ in range(rng.choice([1, 1, 2])):
        function = rng.choice([each for each in module.functions if each.ops])
        rng.choice(_EDITS)(function, rng.choice(function.ops), rng)
    return write_model(module)


def _any_value(function, rng):
    return rng.choice(all_values(function))


def _change_attribute(function, op, rng):
    if op.attrs:
        field, old = rng.choice(list(op.attrs._asdict().items()))
        choices = {
            bool: (not old,),
            int: _INTEGERS,
            float: _REALS,
            str: _NAMES.get(field, ("INT8", "INT32", "INT64")),
        }
        op.attrs = op.attrs._replace(**{field: rng.choice(choices.get(type(old), (old,)))})


def _change_kind(function, op, rng):
    kind = rng.choice([kind for kind in OPERATORS if kind not in _HOST_KINDS and ":" not in kind])
    row = OPERATORS[kind]
    if len(op.inputs) == len(row.inputs) and not row.effect:
        op.kind, op.attrs = kind, row.attrs() if row.attrs else None
    elif rng.random() < 0.9:
        _change_kind(function, op, rng)


def _change_operands(function, op, rng):
    inputs = list(op.inputs)
    at = rng.randrange(len(inputs) + 1)
    inputs[at : at + 1] = rng.choice([[], [None], [_any_value(function, rng)]])
    op.inputs = tuple(inputs)


def _change_results(function, op, rng):
    function.results[rng.randrange(len(function.results) + 1) :] = [_any_value(function, rng)]


def _change_shapes(function, op, rng):
    """One size changes everywhere at once, so that the operators often still agree."""
    old = rng.choice([1, *_any_value(function, rng).shape])
    new = rng.choice([0, 1, 2, 3, 33, 300])
    chosen = rng.choice([all_values(function), [_any_value(function, rng)]])
    for value in chosen:
        shape = tuple(new if size == old else size for size in value.shape)
        if value.data is None or (value.type.quantization and np.prod(shape) < 100_000):
            value.type = replace(value.type, shape=shape)
            value.data = None if value.data is None else np.resize(value.data, shape)


def _change_rank(function, op, rng):
    value = _any_value(function, rng)
    shape = rng.choice([(1, *value.shape), (*value.shape, 1), value.shape[1:], ()])
    open_axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.2)
    value.type = replace(value.type, shape=rng.choice([shape, value.shape]), open_axes=open_axes)


def _change_dtypes(function, op, rng):
    old = _any_value(function, rng).dtype
    new = rng.choice([dtype for dtype in DType if dtype is not DType.INT4])
    for value in rng.choice([all_values(function), op.operands[:1], op.operands[1:2], op.outputs]):
        if value.dtype is old:
            value.type = replace(value.type, dtype=new)
            if value.data is not None:
                value.data = np.resize(np.arange(7), value.shape).astype(new.numpy)


def _change_quantization(function, op, rng):
    value = _any_value(function, rng)
    old = value.type.quantization or Quantization((1.0,), (0,))
    scales = (rng.choice(_REALS), *old.scales[1:])
    zero_points = (rng.choice([*_INTEGERS, 127, -128]), *old.zero_points[1:])
    choices = [None, *[replace(old, scales=scales)] * 3, replace(old, zero_points=zero_points)]
    value.type = replace(value.type, quantization=rng.choice(choices))


def _change_contents(function, op, rng):
    value = _any_value(function, rng)
    if value.data is not None and value.data.size:
        value.data = value.data.copy()
        where = rng.choice([rng.randrange(value.data.size), slice(None)])
        value.data.flat[where] = np.array(rng.choice(_INTEGERS)).astype(value.data.dtype)


def _change_role(function, op, rng):
    """A constant becomes an input or a variable, or an input a constant."""
    value = rng.choice(op.operands or function.results or [constant("c", 0, DType.INT8)])
    if value.data is not None:
        value.data = None
        value.is_variable = rng.random() < 0.3
        function.params += [] if value.is_variable else [value]
    elif value in function.params and value.type.elements < 100_000:
        function.params.remove(value)
        value.data = np.ones(value.shape, value.dtype.numpy)


_EDITS = (
    _change_attribute,
    _change_kind,
    _change_operands,
    _change_results,
    _change_shapes,
    _change_rank,
    _change_dtypes,
    _change_quantization,
    _change_quantization,
    _change_contents,
    _change_role,
)
