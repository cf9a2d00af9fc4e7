from dataclasses import replace

import pytest

from npuc.ir import DType, InvalidGraphError, Op, verify
from npuc.ir.attrs import SoftmaxOptions
from npuc.ir.rewriter import link, twin
from support.builder import Net


def retype(value, **changes):
    value.type = replace(value.type, **changes)


FAULTS = {
    "before it is defined": lambda f, dense, tanh: f.ops.reverse(),
    "listed twice": lambda f, dense, tanh: f.ops.append(tanh),
    "not among the users": lambda f, dense, tanh: dense.output.users.clear(),
    "not alone in defining": lambda f, dense, tanh: link(Op("ABS", (), tanh.outputs)),
    "not in the function": lambda f, dense, tanh: link(Op("ABS", dense.outputs, ())),
    "its return reads": lambda f, dense, tanh: f.results.append(twin(tanh.output)),
    "SoftmaxOptions for attributes": lambda f, d, tanh: setattr(tanh, "attrs", SoftmaxOptions()),
    "lacks its input": lambda f, dense, tanh: setattr(dense, "inputs", dense.inputs[:1]),
    "data is not of its type": lambda f, dense, tanh: retype(dense.input(1), shape=(4, 3)),
    "declared as": lambda f, dense, tanh: retype(tanh.output, shape=(1, 9)),
    "mixes int8 and int16": lambda f, dense, tanh: retype(tanh.output, dtype=DType.INT16),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found(fault):
    net = Net()
    module = net.module(net.tanh(net.dense(net.input((1, 4)), 3)))
    verify(module)
    FAULTS[fault](module.main, *module.main.ops)
    with pytest.raises(InvalidGraphError, match=fault):
        verify(module)
