"""Small programs in the Ethos-U plugin's own IR."""

import numpy as np

from npuc.ir import DType, TensorType, Value
from npuc_ethosu.ir.program import Kernel, Operation, Program, Size, Tensor, Weights
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.ir.views import whole_view


def temporary(name, shape=(2, 4, 8), dtype=DType.INT8):
    return whole_view(Tensor(name, Size(*shape), dtype))


def boundary(name, shape=(2, 4, 8), dtype=DType.INT8):
    view = temporary(name, shape, dtype)
    view.tensor.value = Value(name, TensorType(shape=shape, dtype=dtype))
    return view


def kernel(operation, ifm, ofm, **fields):
    return Kernel(operation, ifm, ofm, full_range(ofm.dtype))._replace(**fields)


def copy(ifm, ofm, **fields):
    return kernel(Operation.AVERAGE_POOL, ifm, ofm, scale=UNIT, **fields)


def weights(*shape):
    ones = np.ones(shape[0], np.int64)
    return Weights(np.ones(shape, np.int16), 0 * ones, ones, 0 * ones)


def program(*kernels):
    tensors = (view.tensor for each in kernels for view in (*each.reads, each.ofm))
    return Program(list(kernels), {tensor.value: tensor for tensor in tensors if tensor.value})
