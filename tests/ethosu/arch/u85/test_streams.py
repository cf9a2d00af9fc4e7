"""The simulator, which shares no code with the encoder, judges waits and block dependencies."""

import numpy as np
import pytest

import npuc
from npuc_ethosu.arch import architecture
from npuc_ethosu.arch.jobs import ARENA, CONSTANTS, DmaJob, Extent, KernelJob, Padding
from npuc_ethosu.arch.payload import build_payload, parse_payload
from npuc_ethosu.arch.u85.commands import KERNEL_OPERATIONS, Code, pack, unpack
from npuc_ethosu.arch.u85.hardware import CONFIGURATIONS
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.ir.shape import kernel_shape
from npuc_ethosu.simulator import SimulationError, run_payload
from support.builder import Net
from support.jobs import IN_SRAM, feature_map, kernel

NPU = architecture("ethos-u85-256")


def layers():
    """Each operation reads the one before it, in whole bricks and with no broadcast."""
    net = Net()
    x = net.conv(net.input((1, 40, 24, 16)), 144, 1)
    y = net.conv(net.depthwise(x, 3, stride=2), 32, 1)
    y = net.add(y, net.conv(net.max_pool(y, 3, stride=1, padding="SAME"), 32, (3, 4)))
    return net.module(net.conv(net.depthwise(y, 5), 16, 3, stride=2))


def raised_blockdeps(commands):
    """The commands with the BLOCKDEP of one operation or chain raised by one, for each in turn."""
    blockdep, start, is_first, precision = 0, 0, True, 0
    for index, (code, value) in enumerate(commands):
        blockdep = value if code is Code.BLOCKDEP else blockdep
        precision = value if code is Code.OFM_PRECISION else precision
        if code in KERNEL_OPERATIONS and precision >> 14 == 0:
            own = [each for each in commands[start : index + 1] if each[0] is not Code.BLOCKDEP]
            if blockdep < 7 and not is_first and (Code.KERNEL_WAIT, 0) not in own:
                raised, restored = (Code.BLOCKDEP, blockdep + 1), (Code.BLOCKDEP, blockdep)
                yield [*commands[:start], raised, *own, restored, *commands[index + 1 :]]
            start, is_first = index + 1, False


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_no_blockdep_could_be_greater(name):
    (region,) = npuc.compile(layers(), f"{name}-sram-only").regions
    payload, constants = (operand.data for operand in region.call.operands[:2])
    commands = [command for _, command in unpack(parse_payload(payload.tobytes()).stream)]

    def simulate(stream):
        arena = np.zeros(region.call.operands[2].type.size_bytes, np.uint8)
        run_payload(build_payload(name, pack(stream)), [constants.copy(), arena, arena])

    simulate(commands)
    looser = list(raised_blockdeps(commands))
    assert looser
    for stream in looser:
        with pytest.raises(SimulationError, match="BLOCKDEP"):
            simulate(stream)


def copy(source, destination):
    work = kernel(Operation.MAX_POOL, (4, 4, 16), (4, 4, 16))
    config, _ = NPU.best_block_config(kernel_shape(work), IN_SRAM)
    ifm, ofm = (feature_map((4, 4, 16), address) for address in (source, destination))
    return KernelJob(work, ifm, None, ofm, Padding(), config)


def load(address):
    return DmaJob(Extent(CONSTANTS, 0, 256), Extent(ARENA, address, 256))


def waits(*jobs):
    commands = NPU.assemble(jobs).commands
    return [f"{code.name} {value}" for code, value in commands if "WAIT" in code.name]


def test_a_wait_leaves_later_dmas_running():
    loads = [load(256 * n) for n in range(4)]
    assert waits(*loads, copy(256, 4096), copy(0, 8192)) == ["DMA_WAIT 2"]


def test_dmas_wait_for_each_other_and_for_kernels():
    assert waits(load(0), load(512), load(0)) == ["DMA_WAIT 1"]
    assert waits(copy(0, 1024), copy(2048, 4096), load(0)) == ["KERNEL_WAIT 1"]


def test_independent_operations_overlap_as_far_as_they_can():
    commands = NPU.assemble([copy(0, 1024), copy(2048, 4096)]).commands
    assert [value for code, value in commands if code is Code.BLOCKDEP] == [0, 7]
