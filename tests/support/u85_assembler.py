"""U85 command streams written by hand, with no help from the code generator.

Each function gives a list of commands that is legal on an Ethos-U85-512. Keywords in capitals
override registers, and None leaves one unset. By default the inputs are 4x4x16 int8 at addresses 0
and 2048, the output is at 4096, and a block is one row.
"""

import numpy as np

from npuc_ethosu.arch import codec
from npuc_ethosu.arch.payload import build_payload
from npuc_ethosu.arch.u85.commands import Code, ElementwiseMode, PoolMode, ResizeMode, pack
from npuc_ethosu.simulator import run_payload
from support.assembler import feature_map, kernel_registers, noise

SHAPE = 4, 4, 16
# Values of the precision registers, and flags for them.
INT8, INT16, INT32, OFM_INT8, OFM_INT16, OFM_INT32 = 1, 5, 9, 0x101, 0x103, 0x105
BRICKS, CHAINED, NOWHERE = 0x40, 0x8000, 0xC000
# Values of ACC_FORMAT, and flags for it.
MICRO_1X2, MICRO_1X4, MICRO_2X2 = 0x100, 0x200, 0x300
WIDE, FROM_KEPT, FROM_IFM2, NO_OUTPUT = 1, 0x10, 0x20, 0x40
NO_CLAMP, INT8_TABLE = 0x1000, 4
KEEP = {"ACC_FORMAT": MICRO_1X4 | NO_OUTPUT, "OFM_PRECISION": OFM_INT8 | NOWHERE}
ONE_BLOCK = {"OFM_BLK_HEIGHT_M1": 3}
SCALES_BYTES, STREAM_BYTES = 160, 1056
_TILE_SIZES = "WIDTH0_M1", "HEIGHT0_M1"


def pool(mode="SUM", source=0, target=4096, shape=SHAPE, size_bytes=1, **overrides):
    """By default a copy."""
    return _kernel(Code.POOL, PoolMode[mode], source, target, shape, size_bytes, overrides)


def elementwise(mode="ADD", source=0, target=4096, shape=SHAPE, size_bytes=1, **overrides):
    registers = {"IFM_BROADCAST": 0, "IFM2_BROADCAST": 0, "IFM_SCALE": 1, "IFM2_SCALE": 1}
    action = Code.ELEMENTWISE, ElementwiseMode[mode]
    return _kernel(*action, source, target, shape, size_bytes, registers | overrides)


def chained(buffer):
    """Registers that send the OFM to a chaining buffer."""
    return {"OFM_PRECISION": OFM_INT8 | CHAINED, "OFM_REGION": buffer}


def member(buffer=0, mode="ADD", **overrides):
    """An elementwise operation whose IFM is a chaining buffer."""
    registers = {"IFM_PRECISION": INT8 | CHAINED, "IFM_REGION": buffer, "IFM_DEPTH_M1": None}
    return elementwise(mode, **registers | overrides)


def conv(source=0, target=4096, shape=SHAPE, code=Code.CONV, **overrides):
    """A 1x1 convolution of 16 channels with `constants()`."""
    registers = {
        "OFM_PRECISION": INT8,
        "WEIGHT_FORMAT": 0,
        **dict.fromkeys(("SCALE_REGION", "SCALE_BASE", "WEIGHT_REGION"), 0),
        "SCALE_LENGTH": SCALES_BYTES,
        "WEIGHT_BASE": SCALES_BYTES,
        "WEIGHT1_BASE": SCALES_BYTES + STREAM_BYTES,
        **dict.fromkeys(("WEIGHT_LENGTH", "WEIGHT1_LENGTH"), STREAM_BYTES),
    }
    return _kernel(code, 0, source, target, shape, 1, registers | overrides)


def matmul(shape=(1, 4, 16), **overrides):
    registers = feature_map("IFM2", 2048, (1, 16, 16)) | {"WEIGHT_FORMAT": 0}
    return _kernel(Code.CONV, 1, 0, 4096, shape, 1, registers | overrides)


def resize(mode="NEAREST", source=0, target=4096, **overrides):
    """Doubles 4x4x16."""
    registers = {
        **feature_map("IFM", source, SHAPE),
        **dict.fromkeys(("KERNEL_HEIGHT_M1", "KERNEL_WIDTH_M1"), 3),
        **dict.fromkeys(("RESIZE_X_SCALE_N_M1", "RESIZE_Y_SCALE_N_M1", "RESIZE_Y"), 1),
        **dict.fromkeys(("RESIZE_X_OFFSET", "RESIZE_Y_OFFSET"), 0xFFF),
        "RESIZE_X": 1 << 36 | 1 << 16 | 1,
        "OFM_SCALE": 16 << 32 | 1,
    }
    action = Code.RESIZE, ResizeMode[mode]
    return _kernel(*action, source, target, (8, 8, 16), 1, registers | overrides)


def dma(source=0, target=8192, length=256, **overrides):
    registers = {"DMA0_SRC": source, "DMA0_DST": target, "DMA0_LEN": length}
    registers |= {"DMA0_SRC_REGION": 1, "DMA0_DST_REGION": 1}
    return _set(registers | overrides, Code.DMA_START, 0)


def gather(**overrides):
    """Three rows of 16 bytes, of the 8 at address 0, by the indices at 1024."""
    registers = {"DMA0_SRC_REGION": 0xA01, "DMA0_SIZE0": 3, "DMA0_IDX_MAX": 7}
    registers |= {"DMA0_SRC_STRIDE0": 16, "DMA0_DST_STRIDE0": 16}
    registers |= {"DMA0_IDX_REGION": 1, "DMA0_IDX": 1024}
    return dma(length=16, **registers | overrides)


def load_table(address=0, length=256):
    """From 8192, and with no wait."""
    return dma(8192, address, length, DMA0_DST_REGION=0x103)


def dma_wait(count=0):
    return [(Code.DMA_WAIT, count)]


def kernel_wait(count=0):
    return [(Code.KERNEL_WAIT, count)]


def weight_streams(weights=None, slice_depth=64, run=8):
    """The two depth-first streams of a matrix by output and input channel, or of the identity."""
    weights = np.eye(16, dtype=np.int16) if weights is None else weights
    padded = np.pad(weights, [(0, 0), (0, slice_depth - weights.shape[1])]).astype(np.int16)
    return padded.reshape(2, 2, 4, -1, run).transpose(1, 3, 0, 2, 4).reshape(2, -1)


def constants(streams=None, record=(0, 0, 0, 0, 1, 0, 0, 0, 0, 0)):
    """A scale record for each channel, by default with no bias and a factor of 1, then weights."""
    streams = weight_streams() if streams is None else streams
    encoded = (codec.encode(stream).ljust(STREAM_BYTES, b"\xff") for stream in streams)
    return bytes(record) * 16 + b"".join(encoded)


def assemble(commands, macs=512):
    return build_payload(f"ethos-u85-{macs}", pack([*commands, (Code.STOP, 0xFFFF)]))


def simulate(commands, macs=512, arena=None, fixed=None, **options):
    """The arena afterwards. It starts as `noise()`, and is both region 1 and region 2."""
    arena = noise() if arena is None else arena
    regions = [np.frombuffer(fixed or constants(), np.uint8), arena, arena]
    run_payload(assemble(commands, macs), regions, **options)
    return arena


def _kernel(code, mode, source, target, shape, size_bytes, overrides):
    registers = kernel_registers(source, target, shape, size_bytes)
    registers |= feature_map("IFM2", 2048, shape, size_bytes)
    registers |= {f"{name}_{field}": 0xFFFF for name in ("IFM", "OFM") for field in _TILE_SIZES}
    registers |= {"ACC_FORMAT": MICRO_1X4, "ACTIVATION_MIN": -128, "ACTIVATION_MAX": 127}
    return _set(registers | overrides, code, mode)


def _set(registers, action, mode):
    settings = [(Code[name], value) for name, value in registers.items() if value is not None]
    return [*settings, (action, mode)]
