"""The importer of ONNX models, which docs/onnx.md describes.

`protos` reads the file. `translation` writes each node with the IR's float operators, between the
file's own QUANTIZE and DEQUANTIZE, by the rules in `ops`. `integers` turns those into integer
operators, and `edges` gives the inputs and outputs their types and layout. This module loads on
every start, so it imports none of them.
"""

from __future__ import annotations

import re
import shlex
import sys
from importlib.util import find_spec

from npuc.backend import Importer, ModelFile
from npuc.errors import InputError
from npuc.ir import Module

# A protocol buffer that starts with an IR version; a TensorFlow SavedModel's 1 is too low.
_START = rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]"
# What the extra holds. npuc is on no index, so `pip install "npuc[onnx]"` would not find it.
REQUIREMENT = "onnx>=1.19"


def _recognizes(data: bytes) -> bool:
    return re.match(_START, data) is not None


def _read(file: ModelFile) -> Module:
    if find_spec("onnx") is None:
        installer = [sys.executable, "-m", "pip", "install"]
        if find_spec("pip") is None:  # as in the environments that uv makes
            installer = ["uv", "pip", "install", "--python", sys.executable]
        raise InputError(
            f"{file.name} is an ONNX model, which needs the extra npuc[onnx]: "
            f"run {shlex.join([*installer, REQUIREMENT])}"
        )
    from npuc.importers.onnx.reading import read

    return read(file)


IMPORTER = Importer("onnx", (".onnx",), _read, _recognizes)
