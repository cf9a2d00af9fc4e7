"""Ethos-U kernels and jobs made by hand, for tests of what lies below the scheduler."""

import numpy as np

from npuc.ir import DType
from npuc.target import Layout, Memory, Target
from npuc_ethosu.arch.jobs import ARENA, FeatureMap, KernelJob, Padding
from npuc_ethosu.arch.u55.blocks import best_block_config
from npuc_ethosu.arch.units import round_up
from npuc_ethosu.ir.program import (
    Activation,
    Kernel,
    Operation,
    Size,
    Tensor,
    View,
    Weights,
    Window,
)
from npuc_ethosu.ir.shape import Ports, kernel_shape

SRAM = Memory("sram", None, 8, 32, 32, 32)
FLASH = Memory("flash", None, 1, 64, 0, 128)
TARGET = Target("board", 500_000_000, {"sram": SRAM, "flash": FLASH}, Layout("sram", "flash"), ())
IN_SRAM = Ports(SRAM, SRAM, SRAM)


def view(shape, dtype=DType.INT8):
    shape = Size(*shape)
    return View(Tensor("t", shape, dtype), shape, 0, shape.width * shape.depth, shape.depth, dtype)


def kernel(operation, ifm, ofm, window=None, dtype=DType.INT8, seed=0, **fields):
    """A kernel between two shapes, with random weights if it needs any."""
    window = window or Window()
    if operation in (Operation.CONV, Operation.DEPTHWISE):
        random = np.random.default_rng(seed)
        shape = ofm[2], window.height, window.width, ifm[2] if operation is Operation.CONV else 1
        fields["weights"] = Weights(
            random.normal(0, 30, shape).clip(-127, 127).astype(np.int16),
            random.integers(-999, 999, ofm[2]),
            random.integers(1 << 14, 1 << 15, ofm[2]),
            np.full(ofm[2], 23),
        )
    fields.setdefault("activation", Activation(*dtype.limits))
    return Kernel(operation, view(ifm, dtype), view(ofm, dtype), window=window, **fields)


def feature_map(shape, address, bricks=False, element_bytes=1):
    """A dense map in the arena that does not wrap."""
    shape = Size(*shape)
    depth = round_up(shape.depth, 16) if bricks else shape.depth
    stride_x, stride_c = depth * element_bytes, shape.width * 16 * element_bytes
    stride_y = shape.width * stride_x
    return FeatureMap(ARENA, address, shape, bricks, stride_y, stride_x, stride_c, shape.height)


def job(kernel, ifm, ofm, npu, padding=None, **fields):
    """A job for the whole kernel, by default with the best block."""
    fields.setdefault("ifm2", None)
    fields.setdefault("block_config", best_block_config(kernel_shape(kernel), IN_SRAM, npu)[0])
    return KernelJob(kernel, ifm, ofm=ofm, padding=padding or Padding(), **fields)


def copy_job(shape, source, destination, npu, **fields):
    """A 1x1 max pool from one dense map to another."""
    copy = kernel(Operation.MAX_POOL, shape, shape, **fields)
    return job(copy, feature_map(shape, source), feature_map(shape, destination), npu)
