"""The TOSA reference model, which pins an older numpy and so has an environment of its own.

Run as a script in that environment, this file answers requests on its standard input.
"""

import atexit
import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

PYTHON = Path(os.environ.get("NPUC_TOSA_PYTHON") or Path(sys.prefix, "tosa", "bin", "python"))


class UnpredictableError(Exception):
    """TOSA defines no result for these inputs, as when a sum overflows."""


def _packed(arrays):
    return [(array.tobytes(), str(array.dtype), array.shape) for array in arrays]


def _unpacked(parts):
    return [np.frombuffer(data, dtype).reshape(shape) for data, dtype, shape in parts]


@functools.cache
def _server():
    import pytest

    if not PYTHON.exists():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("needs the TOSA reference model, which `make test` installs")
    server = subprocess.Popen(
        [PYTHON, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    atexit.register(server.communicate)
    return server


def reference(model, inputs):
    """The outputs of the bytes of a .tosa file."""
    server = _server()
    pickle.dump((model, _packed(inputs)), server.stdin)
    server.stdin.flush()
    status, outputs = pickle.load(server.stdout)
    if status == "TOSA_UNPREDICTABLE":
        raise UnpredictableError
    assert status == "TOSA_VALID", status
    return _unpacked(outputs)


def _serve():
    from tosa_tools.tosa_reference_model import run

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the reference model prints its complaints
    while sys.stdin.buffer.peek():
        model, inputs = pickle.load(sys.stdin.buffer)
        try:
            outputs, status = run(model, _unpacked(inputs))
            pickle.dump((status.name, _packed(outputs)), answers)
        except (RuntimeError, ValueError) as error:
            pickle.dump((repr(error), []), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
