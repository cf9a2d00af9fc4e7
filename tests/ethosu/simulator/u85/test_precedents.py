"""Rare uses of the U85's own operations: Vela's streams have them too, or else npuc's have none."""

import pytest

from npuc.importers import as_module
from npuc.importers.tosa import schema
from npuc.tflite import read_model, write_model
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.arch.u85.commands import KERNEL_OPERATIONS, Code, ElementwiseMode, PoolMode, unpack
from support.builder import Net
from support.compare import assert_same, run_calls
from support.lowering import exact, on_cpu
from support.tosa_files import TosaNet
from support.vela import vela

U85 = "ethos-u85-256"


def registers_at(compiled, *action):
    """The registers as each command that starts with `action` finds them."""
    found, registers = [], {}
    for op in read_model(compiled, "compiled").main.ops:
        for _, (code, value) in unpack(parse_payload(op.inputs[0].data.tobytes()).stream):
            registers[code] = value
            if code in KERNEL_OPERATIONS and (code, value)[: len(action)] == action:
                found.append(dict(registers))
    assert found
    return found


def by_vela(net, result):
    """Vela's file for a TOSA network, whose simulation must equal the source."""
    source = net.file(result)
    compiled, calls = vela(source, U85, suffix=".tosa"), list(net.samples())
    expected = run_calls(as_module(source), calls)
    assert_same(run_calls(read_model(compiled, "compiled"), calls), expected)
    return compiled


def test_vela_writes_a_product_as_int32():
    net = TosaNet(0)
    operands = net.input([1, 8, 32], "int8"), net.input([1, 32, 16], "int8")
    zero_points = net.zero_point("int8"), net.zero_point("int8")
    y = net.op("MATMUL", [*operands, *zero_points], [1, 8, 16], "int32")
    (registers,) = registers_at(by_vela(net, y), Code.CONV, 1)
    assert registers[Code.OFM_PRECISION] >> 1 & 3 == 2


def test_vela_takes_bilinear_steps_that_are_no_power_of_two():
    net = TosaNet(0)
    sizes = [(1024, 341)] * 2, [0, 0], [11 * 341 - 3 * 1024] * 2
    inputs = [net.input([1, 4, 4, 16], "int8"), *map(net.sizes, sizes)]
    y = net.op("RESIZE", inputs, [1, 12, 12, 16], "int32", mode=schema.BILINEAR)
    (registers,) = registers_at(by_vela(net, y), Code.RESIZE, 0)
    assert (registers[Code.RESIZE_X] & 0xFFFF, registers[Code.RESIZE_X_SCALE_N_M1]) == (341, 1023)


def test_vela_fuses_a_table_into_a_product():
    net = Net()
    operands, scores = [net.input((8, 32)), net.input((16, 32))], net.tensor((8, 16), scale=2.0)
    y = net.logistic(net.op("BATCH_MATMUL", operands, scores, adj_y=True))
    (registers,) = registers_at(vela(write_model(net.module(y)), U85), Code.CONV, 1)
    assert registers[Code.ACTIVATION] & 0x1F


@pytest.mark.parametrize("shape", [(1, 5, 6, 16), (2, 40, 30, 3), (1, 300, 300, 2)])
def test_a_min_pool_runs_along_one_axis(shape):
    net = Net()
    y = net.op("REDUCE_MIN", [net.input(shape), [1, 2]], (shape[0], shape[3]))
    for registers in registers_at(exact(net, y, target=U85).tflite, Code.POOL, PoolMode.MIN):
        assert 0 in (registers[Code.KERNEL_HEIGHT_M1], registers[Code.KERNEL_WIDTH_M1])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_a_comparison_does_not_round_its_inputs_twice(dtype):
    net = Net(dtype=dtype)
    operands = [net.input((64, 32), scale=scale) for scale in (0.0003, 0.0005)]
    compilation = exact(net, net.op("EQUAL", operands, net.tensor((64, 32), "bool")), target=U85)
    assert not on_cpu(compilation)
    for registers in registers_at(compilation.tflite, Code.ELEMENTWISE, ElementwiseMode.CMP_EQ):
        assert registers[Code.IFM_SCALE] == registers[Code.IFM2_SCALE] == 1


def test_an_operation_that_cannot_round_has_the_mode_that_vela_gives_it():
    net = Net()
    y = net.op("ADD", [net.input((4, 20), "int32"), net.input((4, 20), "int32")])
    compiled = exact(net, y, target=U85).tflite
    for registers in registers_at(compiled, Code.ELEMENTWISE, ElementwiseMode.AND):
        assert registers[Code.OFM_SCALE] == 1
