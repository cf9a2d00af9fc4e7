"""Loading only the schema of the package onnx leaves a later import of it whole."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from npuc.importers.onnx.schema import messages
print("onnx" in sys.modules)
import onnx
assert onnx.onnx_ml_pb2.ModelProto is onnx.ModelProto is messages.ModelProto
"""


@pytest.mark.parametrize(("implementation", "is_whole"), [("upb", False), ("python", True)])
def test_a_program_may_import_onnx_afterwards(implementation, is_whole):
    environment = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": implementation}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert printed == f"{is_whole}\n"
