"""The last stage of every kernel operation: zero point, clamp, and a table or function."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.activations import clamp, look_up_int16
from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.maps import INT16, INT32
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.scaling import Integers
from npuc_ethosu.simulator.u55.operations import Function, Kernel

# 65536 * sigmoid(i / 24), nudged for interpolation. TFLite's int16 kernels use these values, and
# are the only description of the built-in functions.
# fmt: off
_SIGMOID = np.array([
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535,
], np.int64)
# fmt: on


def activate(op: Kernel, values: Integers, memory: Memory) -> NDArray[Any]:
    """The elements to store, in the OFM's type. It may change `values`."""
    function, limits, _, table = op.activation
    dtype = np.dtype(str(op.ofm.element))
    if limits is None:
        return _saturate(op, values).astype(dtype)
    if function is Function.TANH:
        values = _tanh(values)
    elif function is Function.SIGMOID:
        values = _sigmoid(values)
    values += op.ofm.zero_point
    clamp(values, limits)
    if table is None:
        return values.astype(dtype)
    index_type = op.activation.clip or op.ofm.element
    indices = values - index_type.limits[0]
    if index_type == INT16:
        return look_up_int16(memory.view(table), indices).astype(dtype)
    return memory.view(table).view(dtype)[indices]


def _saturate(op: Kernel, values: Integers) -> Integers:
    """Vela's older softmax is right only if MUL saturates. Nothing shows that others do."""
    saturated: Integers = np.clip(values, *INT32.limits)
    if op.name != "MUL" and not np.array_equal(saturated, values):
        raise unconfirmed("a result overflows the int32 OFM")
    return saturated


def _positive_sigmoid(values: Integers, fraction_bits: int, saturated: int) -> Integers:
    """The sigmoid of each magnitude, in Q0.16 with `fraction_bits` more."""
    magnitudes = np.abs(values)
    indices = np.minimum(magnitudes >> fraction_bits, 254)
    low, high = _SIGMOID[indices], _SIGMOID[indices + 1]
    between = (low << fraction_bits) + (magnitudes & (1 << fraction_bits) - 1) * (high - low)
    return np.where(magnitudes >> fraction_bits > 254, saturated << fraction_bits, between)


def _sigmoid(values: Integers) -> Integers:
    upper = _positive_sigmoid(values, 9, 0xFFFE)
    mirrored: Integers = np.where(values >= 0, upper, (1 << 25) - 1 - upper)
    return (mirrored + (1 << 9)) >> 10


def _tanh(values: Integers) -> Integers:
    upper = _positive_sigmoid(values, 8, 0xFFFF) - (1 << 23)
    mirrored: Integers = np.where(values >= 0, upper, -1 - upper)
    return (mirrored + (1 << 7)) >> 8
