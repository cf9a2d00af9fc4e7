"""The real TFLite Micro interpreter, with the simulator in place of an Ethos-U.

The wheel has neither the `ethos-u` kernel nor Arm's driver, so this registers an operator that
does what they do: the same allocations, the same base addresses, and the same refusals. The
layouts below are private to the pinned wheel, on a 64-bit host.
"""

import ctypes
import functools
import os
import shutil
import subprocess
import tempfile
from ctypes import CFUNCTYPE, POINTER, Structure, c_bool, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_micro.python.tflite_micro import _runtime, runtime

from npuc.errors import NpucError
from npuc.tflite import read_model
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.simulator import run_payload
from support.children import in_child
from support.oracles import Refused

_CUSTOM, _OP_DATA_BYTES, _MAX_BASES, _ALIGNMENT = 32, 12, 8, 16
_SHIM = """
_Bool (*npuc_hook)(void *);
_Bool npuc_register(void *resolver) { return npuc_hook(resolver); }
"""


def tflm_with_npu(model, calls, arena_bytes=32 << 20, accelerator=None):
    """Each call's outputs, for the bytes of a compiled model and a list of lists of inputs.

    With no calls it only allocates. It raises `Refused` if the interpreter, the driver or the
    simulator fails, or if the model is for another NPU than `accelerator`.
    """
    _shim()
    return in_child(_interpret, bytes(model), calls, arena_bytes, accelerator)


class _Tensor(Structure):
    _fields_ = (("data", c_void_p), ("dims", POINTER(c_int)))


def _method(mangled, result, *arguments):
    """A method of MicroInterpreterContext, which the first field of a TfLiteContext points to."""
    symbol = f"_ZN6tflite5micro23MicroInterpreterContext{mangled}"
    function = CFUNCTYPE(result, c_void_p, *arguments)((symbol, ctypes.CDLL(_runtime.__file__)))
    return lambda context, *values: function(context[0], *values)


_allocate_persistent = _method("24AllocatePersistentBufferEm", c_void_p, c_size_t)
_request_scratch = _method("27RequestScratchBufferInArenaEmPi", c_int, c_size_t, POINTER(c_int))
_get_scratch = _method("16GetScratchBufferEi", c_void_p, c_int)
_get_tensor = _method("13GetEvalTensorEi", POINTER(_Tensor), c_int)


class _Node(Structure):
    _fields_ = (
        ("inputs", POINTER(c_int)),
        ("outputs", POINTER(c_int)),
        ("intermediates", c_void_p),
        ("scratch_indices", POINTER(c_int)),
        ("builtin_data", c_void_p),
        ("options", c_void_p),
        ("options_bytes", c_int),
    )


_Init = CFUNCTYPE(c_void_p, POINTER(c_void_p), c_void_p, c_size_t)
_Step = CFUNCTYPE(c_int, POINTER(c_void_p), POINTER(_Node))


class _Registration(Structure):
    _fields_ = (
        ("init", _Init),
        ("free", c_void_p),
        ("prepare", _Step),
        ("invoke", _Step),
        ("reset", c_void_p),
        ("builtin_code", c_int),
        ("name", ctypes.c_char_p),
    )


class _Resolver(Structure):
    _fields_ = (("vtable", c_void_p), ("entries", _Registration * 200), ("count", ctypes.c_uint))


@functools.cache
def _shim():
    """The interpreter finds custom operators only through a global C symbol."""
    if not shutil.which("gcc"):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs gcc: apt-get install gcc")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "shim.so")
        command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
        subprocess.run(command, input=_SHIM, text=True, check=True)
        return ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


def _interpret(model, calls, arena_bytes, accelerator):
    kernel = _Kernel(accelerator)
    hook = CFUNCTYPE(c_bool, POINTER(_Resolver))(kernel.register)
    c_void_p.in_dll(_shim(), "npuc_hook").value = ctypes.cast(hook, c_void_p).value
    outputs = range(len(read_model(model, "model").main.results))
    results = []
    try:
        interpreter = runtime.Interpreter.from_bytes(
            model, ["npuc_register"], arena_bytes, runtime.InterpreterConfig.kAllocationRecording
        )
        for inputs in calls:
            for position, array in enumerate(inputs):
                interpreter.set_input(np.array(array, order="C"), position)
            interpreter.invoke()
            results.append([np.array(interpreter.get_output(position)) for position in outputs])
    except (RuntimeError, ValueError) as error:
        raise Refused(kernel.failure or repr(error)) from None
    return results


class _Kernel:
    def __init__(self, accelerator):
        self.accelerator = accelerator
        self.failure = None
        self.registration = _Registration(
            init=_Init(self.init),
            prepare=_Step(self.prepare),
            invoke=_Step(self.invoke),
            builtin_code=_CUSTOM,
            name=b"ethos-u",
        )

    def register(self, pointer):
        resolver = pointer.contents
        if not 100 < resolver.count < len(resolver.entries):
            self.failure = "the resolver's layout is not that of the pinned tflite-micro wheel"
            return False
        resolver.entries[resolver.count] = self.registration
        resolver.count += 1
        return True

    def init(self, context, options, length):
        return _allocate_persistent(context, _OP_DATA_BYTES)

    def prepare(self, context, pointer):
        node = pointer.contents
        if not node.scratch_indices or not node.options_bytes:
            return 1
        for array in range(2):  # of base addresses, and of their sizes
            index = c_int()
            if _request_scratch(context, 8 * len(_operands(node)), index):
                return 1
            node.scratch_indices[array] = index.value
        return 0

    def invoke(self, context, pointer):
        try:
            self._run(context, pointer.contents)
        except (NpucError, Refused) as error:
            self.failure = str(error)
            return 1
        return 0

    def _run(self, context, node):
        if flexbuffers.Loads(ctypes.string_at(node.options, node.options_bytes)) != 1:
            raise Refused("the custom options are not the integer 1")
        operands = _operands(node)
        arrays = [_memory(_get_tensor(context, i).contents) for i in operands]
        payload, *regions = arrays[: 1 + _MAX_BASES]
        for number, array in enumerate((payload, *regions)):
            if array.ctypes.data % _ALIGNMENT and array.size:
                raise Refused(f"operand {number} is not aligned to {_ALIGNMENT} bytes")
        compiled_for = parse_payload(payload.tobytes()).accelerator
        if self.accelerator not in (None, compiled_for):
            raise Refused(f"the driver of an {self.accelerator} refuses {compiled_for}")
        if operands[3] != operands[2]:
            regions[2] = np.random.default_rng(0).integers(0, 256, regions[2].size, np.uint8)
        # The driver reads these two arrays after the kernel has filled them, so they must neither
        # land on a tensor nor be within reach of the NPU.
        tables = [_get_scratch(context, node.scratch_indices[i]) for i in range(2)]
        filling = b"\xa5" * 8 * (len(operands) - 1)
        for table in tables:
            ctypes.memmove(table, filling, len(filling))
        run_payload(payload.tobytes(), regions)
        if any(ctypes.string_at(table, len(filling)) != filling for table in tables):
            raise Refused("the NPU wrote over the kernel's base addresses")


def _operands(node):
    return _integers(node.inputs) + _integers(node.outputs)


def _integers(array):
    return array[1 : 1 + array[0]]


def _memory(tensor):
    """The kernel passes a count of elements for a size, whatever their type."""
    size = int(np.prod(_integers(tensor.dims)))
    if not size:
        return np.zeros(0, np.uint8)
    return np.frombuffer((ctypes.c_uint8 * size).from_address(tensor.data), np.uint8)
