"""The message classes of the package onnx, without the rest of it.

Importing the package takes longer than a whole small compile, nearly all of it in ml_dtypes. Its
generated module needs only protobuf, so that is loaded alone, under its own name: a later
`import onnx` then shares the classes.
"""

from __future__ import annotations

import sys
from importlib import import_module, util
from importlib.machinery import PathFinder
from types import ModuleType
from typing import TYPE_CHECKING

_GENERATED = "onnx.onnx_ml_pb2"


def _generated() -> ModuleType:
    package = None if _GENERATED in sys.modules else util.find_spec("onnx")
    spec = package and PathFinder.find_spec(_GENERATED, package.submodule_search_locations)
    if spec is None or spec.loader is None:
        return sys.modules.get(_GENERATED) or import_module("onnx")
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return sys.modules.setdefault(_GENERATED, module)


if TYPE_CHECKING:
    import onnx as messages
else:
    messages = _generated()

__all__ = ["messages"]
