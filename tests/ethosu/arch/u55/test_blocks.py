import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npuc.ir import DType
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.blocks import best_block_config
from npuc_ethosu.arch.u55.costs import kernel_cost
from npuc_ethosu.arch.u55.hardware import ACCELERATORS, CONFIGURATIONS
from npuc_ethosu.arch.u55.shram import Banks, Buffers
from npuc_ethosu.ir.program import Activation, Operation, Scalar, Size, Upscale, Window
from npuc_ethosu.ir.shape import Ports, kernel_shape
from support.jobs import FLASH, IN_SRAM, SRAM, kernel, view

U55 = CONFIGURATIONS["ethos-u55-128"]


@st.composite
def shapes(draw):
    names = "CONV", "DEPTHWISE", "AVERAGE_POOL", "REDUCE_SUM", "ADD"
    operation = Operation[draw(st.sampled_from(names))]
    ofm = draw(st.tuples(st.integers(1, 70), st.integers(1, 70), st.integers(1, 300)))
    dtypes, window, fields = [DType.INT8, DType.INT16], Window(), {}
    if operation in (Operation.ADD, Operation.REDUCE_SUM):
        dtypes.append(DType.INT32)
    else:
        sizes = [draw(st.integers(1, limit)) for limit in (9, 9, 3, 3, 2, 2)]
        window = Window(*sizes, upscale=draw(st.sampled_from(Upscale)))
    dtype = draw(st.sampled_from(dtypes))
    if operation is Operation.ADD:
        fields["ifm2"] = draw(st.sampled_from([view(ofm, dtype), Scalar(1, dtype)]))
    if draw(st.booleans()):
        fields["activation"] = Activation(0, 1, bytes(256))
    depth = draw(st.integers(1, 70)) if operation.sums_depth else ofm[2]
    work = kernel(operation, (250, 250, 1), (*ofm[:2], 1), window, dtype, **fields)
    work = work._replace(ifm=view((250, 250, depth), dtype), ofm=view(ofm, dtype))
    return kernel_shape(work, ifm_bricks=draw(st.booleans()), ofm_bricks=draw(st.booleans()))


@given(shapes(), st.sampled_from(ACCELERATORS))
def test_every_operation_gets_a_legal_block(shape, npu):
    (block, part_kernel_first), cost = best_block_config(shape, IN_SRAM, npu)
    assert all(length % step == 0 for length, step in zip(block, npu.micro_block, strict=True))
    assert all(length <= most for length, most in zip(block, npu.max_block, strict=True))
    assert block.depth >= shape.ofm.depth or block.depth % 16 == 0
    assert Buffers(shape, part_kernel_first, npu).banks(block)
    assert cost == kernel_cost(shape, U55BlockConfig(block, part_kernel_first), IN_SRAM, npu)


@given(shapes(), st.sampled_from(ACCELERATORS), st.integers(1, 16), st.integers(1, 8))
def test_the_widest_block_fits_and_a_wider_one_does_not(shape, npu, rows, bricks):
    buffers, height, depth = Buffers(shape, False, npu), 2 * rows, 16 * bricks
    widest = max(buffers.widest(height, depth), 0)
    assert widest == 0 or buffers.banks(Size(height, widest, depth))
    assert buffers.banks(Size(height, widest + 1, depth)) is None


def test_the_banks_of_a_convolution():
    """10x10x32 bytes of input take 2 x 4 banks, and 8x8x16 accumulators 2 x 4 as well."""
    shape = kernel_shape(kernel(Operation.CONV, (16, 16, 32), (16, 16, 16), Window(3, 3)))
    assert Buffers(shape, False, U55).banks(Size(8, 8, 16)) == Banks(10, 10, 14)
    assert Buffers(shape, False, U55).banks(Size(16, 8, 16)) is None


@pytest.mark.parametrize(
    ("inputs", "taps", "expected"), [(3, 3, True), (16, 3, True), (16, 1, False), (64, 3, False)]
)
def test_the_traversal_that_pads_less_is_chosen(inputs, taps, expected):
    shape = kernel_shape(kernel(Operation.CONV, (8, 8, inputs), (8, 8, 16), Window(taps, taps)))
    assert best_block_config(shape, IN_SRAM, U55)[0].part_kernel_first is expected


def test_encoded_weights_fix_the_depth_and_the_traversal():
    shape = kernel_shape(kernel(Operation.CONV, (8, 8, 64), (8, 8, 96)))
    config, _ = best_block_config(shape, IN_SRAM, U55, block_depth=48, part_kernel_first=True)
    assert (config.block.depth, config.part_kernel_first) == (48, True)


@pytest.mark.parametrize("weights", [SRAM, FLASH], ids=["staged", "in flash"])
@pytest.mark.parametrize(
    ("operation", "ifm", "ofm", "window"),
    [
        (Operation.CONV, (48, 48, 3), (24, 24, 8), Window(3, 3, 2, 2)),
        (Operation.CONV, (14, 14, 64), (14, 14, 96), Window()),
        (Operation.CONV, (16, 16, 32), (16, 16, 32), Window(3, 3)),
        (Operation.DEPTHWISE, (28, 28, 48), (28, 28, 48), Window(3, 3)),
        (Operation.DEPTHWISE, (3, 64, 16), (1, 64, 16), Window(3, 3)),
    ],
)
def test_the_pruned_search_comes_near_trying_every_block(operation, ifm, ofm, window, weights):
    work = kernel(operation, ifm, ofm, window)
    sizes = {"weight_bytes": work.weights.values.size, "scale_bytes": 10 * ofm[2]}
    shape, ports = kernel_shape(work, ofm_bricks=True, **sizes), Ports(SRAM, SRAM, weights)
    (_, part_kernel_first), cost = best_block_config(shape, ports, U55)
    buffers = Buffers(shape, part_kernel_first, U55)
    axes = range(1, ofm[0] + 1), range(2, ofm[1] + 1, 2), [*range(16, ofm[2], 16), ofm[2]]
    blocks = [Size(*block) for block in itertools.product(*axes) if buffers.banks(Size(*block))]
    least = min(
        kernel_cost(shape, U55BlockConfig(b, part_kernel_first), ports, U55).cycles for b in blocks
    )
    assert cost.cycles <= 1.05 * least


def test_of_blocks_that_are_as_quick_one_that_leaves_the_memory_time_is_chosen():
    work = kernel(Operation.CONV, (28, 28, 32), (28, 28, 192), Window())
    sizes = {"weight_bytes": 32 * 192, "scale_bytes": 10 * 192}
    shape = kernel_shape(work, ifm_bricks=True, ofm_bricks=True, **sizes)
    _, cost = best_block_config(shape, IN_SRAM, U55)
    quickest = kernel_cost(shape, U55BlockConfig(Size(1, 28, 64), False), IN_SRAM, U55)
    assert quickest.cycles < cost.cycles < 1.002 * quickest.cycles
    assert cost.busy_cycles["sram"] < 0.95 * quickest.busy_cycles["sram"]
