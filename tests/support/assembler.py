"""Command streams written by hand, register by register, with no help from the code generator.

Each function gives a list of commands that is legal on an Ethos-U55-128. Keywords in capitals
override registers, and None leaves one unset.
"""

import numpy as np

from npuc_ethosu.arch import codec
from npuc_ethosu.arch.payload import build_payload
from npuc_ethosu.arch.u55.commands import Code, ElementwiseMode, PoolMode, pack
from npuc_ethosu.simulator import run_payload

ARENA_BYTES = 16384
SHRAM = 0x103
TABLES = 22 * 1024
GLOBAL_SCALE, BRICKS = 0x100, 0x40
# For parts with 16 banks of SHRAM.
SMALL = {"IFM_IB_END": 6, "AB_START": 10}


def feature_map(name, address, shape, size_bytes=1):
    height, width, depth = shape
    precision = 1 | size_bytes.bit_length() - 1 << (1 if name == "OFM" else 2)
    registers = {
        "REGION": 1,
        "BASE0": address,
        "PRECISION": precision | (GLOBAL_SCALE if name == "OFM" else 0),
        "ZERO_POINT": 0,
        "WIDTH0_M1": width - 1,
        "HEIGHT0_M1": height - 1,
        "STRIDE_X": depth * size_bytes,
        "STRIDE_Y": width * depth * size_bytes,
    }
    return {f"{name}_{field}": value for field, value in registers.items()}


def pool(source=0, target=4096, shape=(4, 4, 16), mode=PoolMode.AVERAGE, **overrides):
    """By default a copy, in blocks of one row."""
    return _kernel(Code.POOL, mode, source, target, shape, 1, overrides)


def elementwise(mode="ADD", shape=(4, 4, 16), size_bytes=1, **overrides):
    """From addresses 0 and 2048 to 4096."""
    registers = feature_map("IFM2", 2048, shape, size_bytes) | {
        "IFM2_BROADCAST": 0,
        "OPA_SCALE": 1,
        "OPB_SCALE": 1,
        "IFM2_IB_START": 10,
        "IFM_IB_END": 22,
        "AB_START": 22,
    }
    mode = ElementwiseMode[mode]
    return _kernel(Code.ELEMENTWISE, mode, 0, 4096, shape, size_bytes, registers | overrides)


def conv(source=0, target=4096, shape=(4, 4, 16), **overrides):
    """A 1x1 convolution of 16 channels with `constants()`."""
    registers = {
        "OFM_PRECISION": 1,
        "WEIGHT_REGION": 0,
        "WEIGHT_BASE": 160,
        "WEIGHT_LENGTH": len(constants()) - 160,
        "SCALE_REGION": 0,
        "SCALE_BASE": 0,
        "SCALE_LENGTH": 160,
    }
    return _kernel(Code.CONV, 0, source, target, shape, 1, registers | overrides)


def constants(weights=None, shift=0):
    """Unit scales, then weights: by default the identity, in depth-first order."""
    if weights is None:
        weights = np.eye(16, 32, dtype=np.int16).reshape(2, 8, 4, 8).transpose(0, 2, 1, 3)
    return bytes([0, 0, 0, 0, 0, 1, 0, 0, 0, shift]) * 16 + codec.encode(weights.ravel())


def dma(source=0, target=8192, length=256, **overrides):
    registers = {
        "DMA0_SRC_REGION": 1,
        "DMA0_SRC": source,
        "DMA0_DST_REGION": 1,
        "DMA0_DST": target,
        "DMA0_LEN": length,
    }
    return _set(registers | overrides, Code.DMA_START, 0)


def load_table(address=TABLES, length=256):
    return dma(8192, address, length, DMA0_DST_REGION=SHRAM) + dma_wait()


def dma_wait(count=0):
    return [(Code.DMA_WAIT, count)]


def kernel_wait(count=0):
    return [(Code.KERNEL_WAIT, count)]


def assemble(commands, accelerator="ethos-u55-128"):
    return build_payload(accelerator, pack([*commands, (Code.STOP, 0xFFFF)]))


def noise():
    return np.random.default_rng(1).integers(0, 256, ARENA_BYTES, np.uint8)


def simulate(commands, accelerator="ethos-u55-128", arena=None, pool=None):
    """The arena afterwards. It starts as `noise()`, and is both region 1 and region 2."""
    arena = noise() if arena is None else arena
    fixed = np.frombuffer(pool or constants(), np.uint8)
    run_payload(assemble(commands, accelerator), [fixed, arena, arena])
    return arena


def kernel_registers(source, target, shape, size_bytes):
    """Those that the U85 has too."""
    height, width, depth = shape
    zeros = (
        *("IFM_PAD_TOP", "IFM_PAD_LEFT", "IFM_PAD_BOTTOM", "IFM_PAD_RIGHT", "IFM_UPSCALE"),
        *("KERNEL_HEIGHT_M1", "KERNEL_WIDTH_M1", "KERNEL_STRIDE", "OFM_BLK_HEIGHT_M1"),
        *("ACTIVATION", "ACC_FORMAT", "BLOCKDEP"),
    )
    return {
        **dict.fromkeys(zeros, 0),
        **feature_map("IFM", source, shape, size_bytes),
        **feature_map("OFM", target, shape, size_bytes),
        "IFM_DEPTH_M1": depth - 1,
        "OFM_HEIGHT_M1": height - 1,
        "OFM_WIDTH_M1": width - 1,
        "OFM_DEPTH_M1": depth - 1,
        "OFM_BLK_WIDTH_M1": 3,
        "OFM_BLK_DEPTH_M1": 15,
        "OFM_SCALE": 1,
        "ACTIVATION_MIN": -32768,
        "ACTIVATION_MAX": 32767,
    }


def _kernel(code, mode, source, target, shape, size_bytes, overrides):
    registers = kernel_registers(source, target, shape, size_bytes) | {
        "IFM_IB_END": 6,
        "AB_START": 14,
    }
    return _set(registers | overrides, code, mode)


def _set(registers, action, mode):
    settings = [(Code[name], value) for name, value in registers.items() if value is not None]
    return [*settings, (action, mode)]
