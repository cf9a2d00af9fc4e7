"""Assertions that npuc's results equal an oracle's."""

import numpy as np

from npuc.runtime import Session, sample_inputs
from npuc.runtime.samples import PATTERNS

# Only exp, log, tanh, sin, cos and erf can differ: their last bits depend on the C library.
FLOAT_TOLERANCE = {"rtol": 1e-5, "atol": 1e-6}


def run_calls(module, calls, function=0):
    session = Session(module)
    return [session.invoke(inputs, function) for inputs in calls]


def assert_same(found, expected, exact=False):
    """For each call and each output. Integers are equal, and floats are within the tolerance."""
    for call, pair in enumerate(zip(found, expected, strict=True)):
        for position, (ours, theirs) in enumerate(zip(*pair, strict=True)):
            where = f"output {position} of call {call}"
            assert ours.dtype == theirs.dtype, where
            if ours.dtype.kind == "f" and not exact:
                np.testing.assert_allclose(
                    ours.ravel(), theirs.ravel(), **FLOAT_TOLERANCE, err_msg=where
                )
            else:
                np.testing.assert_array_equal(ours.ravel(), theirs.ravel(), err_msg=where)


def sampled_calls(module, count=4, function=0):
    return [
        sample_inputs(module.functions[function], PATTERNS[number % len(PATTERNS)], number)
        for number in range(count)
    ]


def assert_equals(interpreter, net, *results, calls=4):
    """The model that `net` holds gives an interpreter's results, on so many calls or on those."""
    data, module = net.tflite(*results), net.module()
    calls = sampled_calls(module, calls) if isinstance(calls, int) else calls
    assert_same(run_calls(module, calls), interpreter(data, calls))
