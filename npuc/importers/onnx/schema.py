"""The message classes of the package onnx, without the rest of it.

Importing the package takes longer than a whole small compile, nearly all of it in ml_dtypes. Its
generated module needs only protobuf, so that is loaded alone. It stays out of `sys.modules`, where
it would keep a later `import onnx` from binding `onnx.onnx_ml_pb2`. That import still gets the same
classes, since protobuf's default implementation, upb, makes only one for each message.
"""

from __future__ import annotations

import sys
from importlib import import_module, util
from importlib.machinery import PathFinder
from types import ModuleType
from typing import TYPE_CHECKING

from google.protobuf.internal import api_implementation

_GENERATED = "onnx.onnx_ml_pb2"


def _generated() -> ModuleType:
    is_worthwhile = "onnx" not in sys.modules and api_implementation.Type() == "upb"
    package = util.find_spec("onnx") if is_worthwhile else None
    spec = package and PathFinder.find_spec(_GENERATED, package.submodule_search_locations)
    if spec is None or spec.loader is None:
        return import_module("onnx")
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    import onnx as messages
else:
    messages = _generated()

__all__ = ["messages"]
