"""Everything around an operator with no host kernel is compared, and the check is incomplete."""

import numpy as np
import pytest

import npuc
from support import commands
from support.builder import Net


def model(changed=None):
    net = Net()
    x = net.op("CUSTOM:mine", [net.conv(net.input((1, 5, 5, 2)), 3)])
    y = net.conv(x, 2)
    if changed is not None:
        weights = net.function.ops[changed].input(1)
        weights.data = np.negative(weights.data)
    return net.tflite(y)


def test_an_incomplete_check_says_what_it_left_out_and_is_no_success(tmp_path):
    source, compiled = tmp_path / "m.tflite", tmp_path / "c.tflite"
    source.write_bytes(model())
    compiled.write_bytes(npuc.compile(source, "ethos-u55-128").tflite)
    result = npuc.verify(source, compiled, samples=2)
    assert not result.passed and not result.differs and result.inner_tensors == 3
    assert [op.kind for op in result.left_out] == ["CUSTOM:mine"]
    status, out, _ = commands.npuc("verify", source, compiled, "--samples", 1, "-q")
    assert status == 2 and "Incomplete" in out and "CUSTOM:mine" in out


@pytest.mark.parametrize("position", [0, 2])
def test_a_fault_on_either_side_is_found(position):
    result = npuc.verify(model(), npuc.compile(model(position), "ethos-u55-128"), samples=1)
    assert result.differs and result.fault.operator.position == position


def test_a_kernel_that_lacks_the_type_is_left_out_too():
    net = Net()
    x = net.op("CAST", [net.input((1, 4))], net.tensor((1, 4), "uint64"))
    data = net.tflite(net.op("SIN", [x]))
    result = npuc.verify(data, npuc.compile(data, "ethos-u55-128"), samples=1)
    assert not result.differs and "SIN" in [op.kind for op in result.left_out]
