import json

import pytest

from npuc_ethosu.arch.description import describe
from npuc_ethosu.arch.jobs import ARENA, CONSTANTS, TABLE_MEMORY, DmaJob, Extent, Padding
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.arch.u55.hardware import CONFIGURATIONS
from npuc_ethosu.arch.u55.stream.encoder import assemble
from npuc_ethosu.arch.words import FIRST_REGISTER
from npuc_ethosu.ir.program import Activation, Operation, Size, Window
from support.jobs import copy_job, feature_map, job, kernel, view

U55, U65, SMALL = (CONFIGURATIONS[f"ethos-{name}"] for name in ("u55-128", "u65-256", "u55-64"))
SHAPE = 4, 4, 16  # 256 bytes
TABLE = Activation(-128, 127, bytes(256))


def load(address, region=ARENA):
    return DmaJob(Extent(CONSTANTS, 0, 256), Extent(region, address, 256))


def copy(source, destination, npu=U55, **fields):
    return copy_job(SHAPE, source, destination, npu, **fields)


def actions(*jobs, npu=U55):
    """The stream without its registers and its STOP, in words."""
    commands = [(code, n) for code, n in assemble(jobs, npu).commands if code < FIRST_REGISTER]
    return [f"{code.name} {n}" if "WAIT" in code.name else code.name for code, n in commands[:-1]]


def last_blockdep(*jobs, npu=U55):
    return dict(assemble(jobs, npu).commands)[Code.BLOCKDEP]


def test_jobs_that_share_no_byte_do_not_wait():
    assert actions(load(512), copy(0, 256), load(768)) == ["DMA_START", "POOL", "DMA_START"]


@pytest.mark.parametrize("address", [0, 256, 496])
def test_a_kernel_waits_for_a_dma_into_its_input_or_output(address):
    assert actions(load(address), copy(0, 256)) == ["DMA_START", "DMA_WAIT 0", "POOL"]


def test_a_dma_waits_only_for_the_kernel_in_its_way():
    first, second = copy(0, 256), copy(512, 768)
    assert actions(first, second, load(0))[2:] == ["KERNEL_WAIT 1", "DMA_START"]
    assert actions(first, second, load(512))[2:] == ["KERNEL_WAIT 0", "DMA_START"]


def test_a_job_that_its_queue_has_pushed_out_is_not_waited_for():
    assert "KERNEL_WAIT" not in str(actions(copy(0, 256), *[copy(512, 768)] * 2, load(0)))
    assert actions(load(0), load(512), copy(0, 256))[2:] == ["POOL"]


def test_a_u65_has_two_dmas_in_flight():
    assert actions(load(0), load(512), copy(0, 256, U65), npu=U65)[2:] == ["DMA_WAIT 1", "POOL"]
    assert actions(load(0), load(128), npu=U65) == ["DMA_START", "DMA_WAIT 0", "DMA_START"]


def test_nothing_is_waited_for_twice():
    assert actions(load(0), copy(0, 256), copy(0, 512)).count("DMA_WAIT 0") == 1


def test_a_dma_may_fill_the_gap_in_a_rolling_buffer():
    work = copy(1024, 2048)
    work = work._replace(ifm=work.ifm._replace(wrap_rows=2, wrap_address=0))
    assert actions(work, load(512)) == ["POOL", "DMA_START"]
    assert "KERNEL_WAIT 0" in actions(work, load(112))


def test_a_table_is_waited_for_and_is_not_replaced_while_in_use():
    table, user = load(U55.table_address(0), TABLE_MEMORY), copy(0, 256, activation=TABLE)
    assert actions(table, user, table)[1:] == ["DMA_WAIT 0", "POOL", "KERNEL_WAIT 0", "DMA_START"]
    assert actions(user, load(U55.table_address(1), TABLE_MEMORY)) == ["POOL", "DMA_START"]


def test_on_a_small_part_other_operations_keep_clear_of_tables():
    plain, user = copy(512, 768, SMALL), copy(0, 256, SMALL, activation=TABLE)
    assert "KERNEL_WAIT 0" in actions(plain, load(SMALL.table_address(0), TABLE_MEMORY), npu=SMALL)
    assert last_blockdep(user, plain, npu=SMALL) == 0
    assert last_blockdep(copy(0, 256, activation=TABLE), copy(512, 768)) == 3


@pytest.mark.parametrize(("rows", "expected"), [(4, 0), (2, 1), (1, 3)])
def test_blockdep_grows_with_the_blocks_between_writer_and_reader(rows, expected):
    config = U55BlockConfig(Size(rows, 4, 16))
    jobs = [work._replace(block_config=config) for work in (copy(0, 256), copy(256, 512))]
    assert last_blockdep(*jobs) == expected


def test_interleaved_channels_are_no_dependency():
    def half(address):
        return feature_map(SHAPE, address)._replace(stride_x=32, stride_y=128)

    writer = copy(0, 0)._replace(ofm=half(1024), block_config=U55BlockConfig(Size(*SHAPE)))
    assert last_blockdep(writer, copy(0, 256)._replace(ifm=half(1040))) == 3
    assert last_blockdep(writer, copy(0, 256)._replace(ifm=half(1039))) == 0


def test_only_registers_that_change_are_set():
    alone = assemble([copy(0, 256)], U55).commands
    both = assemble([copy(0, 256), copy(0, 512)], U55).commands
    assert both[len(alone) - 1 : -1] == [(Code.OFM_BASE0, 512), (Code.BLOCKDEP, 3), (Code.POOL, 0)]


def test_an_unpadded_stripe_of_a_padded_average_is_divided_by_its_scale():
    average = kernel(Operation.AVERAGE_POOL, (6, 4, 16), SHAPE, Window(3, 1, pad_top=1))
    maps = feature_map((6, 4, 16), 0), feature_map(SHAPE, 512)

    def scale(padding):
        register = dict(assemble([job(average, *maps, U55, padding)], U55).commands)[Code.OFM_SCALE]
        return (register & 0xFFFFFFFF) / 2 ** (register >> 32)

    assert scale(Padding()) == pytest.approx(1 / 3)
    assert scale(Padding(top=1)) == 1


def test_a_description_has_a_line_and_json_fields_for_each_job():
    dma, pool = describe([load(0), copy(0, 256)])
    assert dma.text == "dma 256 bytes constants+0x0 -> arena+0x0"
    assert pool.text.startswith("max_pool 4x4x16 at arena+0x0 -> 4x4x16 at arena+0x100")
    assert json.loads(json.dumps(pool.fields))["ofm"]["address"] == 256


def test_a_broadcast_operand_is_complete_before_it_is_read():
    config = U55BlockConfig(Size(1, 2, 16))
    writer = copy_job((4, 1, 16), 0, 256, U55)._replace(block_config=config)
    product = kernel(Operation.MAX, SHAPE, SHAPE, ifm2=view((4, 1, 16)))
    maps = feature_map(SHAPE, 512), feature_map(SHAPE, 768)
    for address, expected in (256, 0), (320, 3):
        reader = job(
            product, *maps, U55, ifm2=feature_map((4, 1, 16), address), block_config=config
        )
        assert last_blockdep(writer, reader) == expected


@pytest.mark.parametrize(
    ("shapes", "strides"),
    [
        ([(1, 1, 48), (1, 1, 4), (1, 1, 16)], [48]),
        ([(1, 1, 4), (1, 1, 48)], [4, 48]),  # too short
        ([(1, 1, 20), (1, 1, 16)], [20, 16]),  # less well aligned
        ([(1, 1, 48), (2, 1, 4)], [48, 4]),  # stepped along
    ],
)
def test_one_pixel_keeps_the_strides_of_a_larger_one(shapes, strides):
    commands = assemble([copy_job(shape, 0, 256, U55) for shape in shapes], U55).commands
    for register in Code.IFM_STRIDE_X, Code.IFM_STRIDE_Y, Code.OFM_STRIDE_X, Code.OFM_STRIDE_Y:
        assert [value for code, value in commands if code is register] == strides
