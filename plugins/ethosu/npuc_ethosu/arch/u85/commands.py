"""The command table of the Ethos-U85, and commands as words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from npuc_ethosu.arch.words import pack_words, unpack_words


class Code(IntEnum):
    """The low half of a command's first word: an action, or the register that it sets."""

    STOP = 0x000
    IRQ = 0x001
    CONV = 0x002
    DEPTHWISE = 0x003
    POOL = 0x005
    ELEMENTWISE = 0x006
    RESIZE = 0x007
    DMA_START = 0x010
    DMA_WAIT = 0x011
    KERNEL_WAIT = 0x012
    PMU_MASK = 0x013

    IFM_PAD_TOP = 0x100
    IFM_PAD_LEFT = 0x101
    IFM_PAD_RIGHT = 0x102
    IFM_PAD_BOTTOM = 0x103
    IFM_DEPTH_M1 = 0x104
    IFM_PRECISION = 0x105
    IFM_UPSCALE = 0x107
    IFM_BROADCAST = 0x108
    IFM_ZERO_POINT = 0x109
    IFM_WIDTH0_M1 = 0x10A
    IFM_HEIGHT0_M1 = 0x10B
    IFM_HEIGHT1_M1 = 0x10C
    IFM_REGION = 0x10F
    OFM_WIDTH_M1 = 0x111
    OFM_HEIGHT_M1 = 0x112
    OFM_DEPTH_M1 = 0x113
    OFM_PRECISION = 0x114
    OFM_BLK_WIDTH_M1 = 0x115
    OFM_BLK_HEIGHT_M1 = 0x116
    OFM_BLK_DEPTH_M1 = 0x117
    OFM_ZERO_POINT = 0x118
    OFM_WIDTH0_M1 = 0x11A
    OFM_HEIGHT0_M1 = 0x11B
    OFM_HEIGHT1_M1 = 0x11C
    OFM_REGION = 0x11F
    KERNEL_WIDTH_M1 = 0x120
    KERNEL_HEIGHT_M1 = 0x121
    KERNEL_STRIDE = 0x122
    ACC_FORMAT = 0x124
    ACTIVATION = 0x125
    ACTIVATION_MIN = 0x126
    ACTIVATION_MAX = 0x127
    WEIGHT_REGION = 0x128
    SCALE_REGION = 0x129
    RESIZE_X_SCALE_N_M1 = 0x12A
    RESIZE_Y_SCALE_N_M1 = 0x12B
    RESIZE_X_OFFSET = 0x12C
    RESIZE_Y_OFFSET = 0x12D
    WEIGHT_FORMAT = 0x12E
    BLOCKDEP = 0x12F
    DMA0_SRC_REGION = 0x130
    DMA0_DST_REGION = 0x131
    DMA0_SIZE0 = 0x132
    DMA0_SIZE1 = 0x133
    DMA0_IDX_REGION = 0x134
    IFM2_BROADCAST = 0x180
    IFM2_PRECISION = 0x185
    IFM2_ZERO_POINT = 0x189
    IFM2_WIDTH0_M1 = 0x18A
    IFM2_HEIGHT0_M1 = 0x18B
    IFM2_HEIGHT1_M1 = 0x18C
    IFM2_REGION = 0x18F

    IFM_BASE0 = 0x4000
    IFM_BASE1 = 0x4001
    IFM_BASE2 = 0x4002
    IFM_BASE3 = 0x4003
    IFM_STRIDE_X = 0x4004
    IFM_STRIDE_Y = 0x4005
    IFM_STRIDE_C = 0x4006
    OFM_BASE0 = 0x4010
    OFM_BASE1 = 0x4011
    OFM_BASE2 = 0x4012
    OFM_BASE3 = 0x4013
    OFM_STRIDE_X = 0x4014
    OFM_STRIDE_Y = 0x4015
    OFM_STRIDE_C = 0x4016
    WEIGHT_BASE = 0x4020
    WEIGHT_LENGTH = 0x4021
    SCALE_BASE = 0x4022
    SCALE_LENGTH = 0x4023
    OFM_SCALE = 0x4024
    IFM_SCALE = 0x4025
    IFM2_SCALE = 0x4026
    OP_SCALAR = 0x4027
    DMA0_SRC = 0x4030
    DMA0_DST = 0x4031
    DMA0_LEN = 0x4032
    DMA0_SRC_STRIDE0 = 0x4033
    DMA0_SRC_STRIDE1 = 0x4034
    DMA0_DST_STRIDE0 = 0x4035
    DMA0_DST_STRIDE1 = 0x4036
    DMA0_IDX = 0x4037
    DMA0_IDX_MAX = 0x4038
    DMA0_IDX_SKIP1 = 0x4039
    IFM2_BASE0 = 0x4080
    IFM2_BASE1 = 0x4081
    IFM2_BASE2 = 0x4082
    IFM2_BASE3 = 0x4083
    IFM2_STRIDE_X = 0x4084
    IFM2_STRIDE_Y = 0x4085
    IFM2_STRIDE_C = 0x4086
    WEIGHT1_BASE = 0x4090
    WEIGHT1_LENGTH = 0x4091
    WEIGHT2_BASE = 0x4092
    WEIGHT2_LENGTH = 0x4093
    WEIGHT3_BASE = 0x4094
    WEIGHT3_LENGTH = 0x4095
    RESIZE_X = 0x4096
    RESIZE_Y = 0x4097
    BRANCH = 0x4100


class PoolMode(IntEnum):
    """The value of a POOL command."""

    MAX = 0
    AVERAGE = 1
    REDUCE_SUM = 2
    SUM = 3
    NONE = 4
    MIN = 5
    ARGMAX_X = 6
    ARGMAX_Y = 7


class ElementwiseMode(IntEnum):
    """The value of an ELEMENTWISE command."""

    MUL = 0
    ADD = 1
    SUB = 2
    MIN = 3
    MAX = 4
    LRELU = 5
    ABS = 6
    CLZ = 7
    SHR = 8
    SHL = 9
    LSR = 10
    DIV = 11
    CMP_EQ = 16
    CMP_NE = 17
    CMP_GE = 18
    CMP_GT = 19
    AND = 33
    OR = 34
    XOR = 35
    NOT = 36
    AND_NOT = 42


class ResizeMode(IntEnum):
    """The value of a RESIZE command."""

    BILINEAR = 0
    REPLICATE = 1
    NEAREST = 2


KERNEL_OPERATIONS = frozenset({Code.CONV, Code.DEPTHWISE, Code.POOL, Code.ELEMENTWISE, Code.RESIZE})
_CODES = {code.value: code for code in Code}


class Command(NamedTuple):
    """`value` is the 16-bit parameter or, for a two-word command, `parameter << 32 | second word`.

    A negative address or stride must be given in 40 bits, and a negative OP_SCALAR in 32.
    """

    code: Code
    value: int = 0


def pack(commands: Iterable[tuple[Code, int]]) -> bytes:
    return pack_words(commands, two_word_bits=48)


def unpack(stream: bytes) -> Iterator[tuple[int, Command]]:
    """Each command with the index of its first word. Values are unsigned."""
    return ((index, Command(code, value)) for index, code, value in unpack_words(stream, _CODES))
