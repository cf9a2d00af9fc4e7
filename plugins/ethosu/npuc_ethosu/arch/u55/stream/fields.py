"""Encodings that both the writer of streams and the cycle estimator need."""

from __future__ import annotations

from npuc_ethosu.arch.u55.commands import Code, ElementwiseMode, PoolMode
from npuc_ethosu.ir.program import Operation

Registers = dict[Code, int]

SCALAR_BIT = 1 << 7  # of IFM2_BROADCAST
FIRST_TABLE = 16  # as a value of ACTIVATION
MULTIPLIER_BITS = 32  # of OFM_SCALE, and of each channel's scale

ACTIONS = {
    Operation.CONV: (Code.CONV, 0),
    Operation.DEPTHWISE: (Code.DEPTHWISE, 0),
    Operation.MAX_POOL: (Code.POOL, PoolMode.MAX),
    Operation.AVERAGE_POOL: (Code.POOL, PoolMode.AVERAGE),
    Operation.REDUCE_SUM: (Code.POOL, PoolMode.REDUCE_SUM),
    **{Operation[mode.name]: (Code.ELEMENTWISE, mode) for mode in ElementwiseMode},
}
