"""Recurrent layers for a `Net`."""

import math


def _weights(net, shape, gain=1, dtype="int8"):
    if net.dtype.numpy.kind == "f":
        return net.constant(net.rng.normal(0, gain / math.sqrt(shape[1]), shape), "float32")
    steps = 100 if dtype == "int8" else 25_000
    scale = gain * net.rng.uniform(0.5, 1) / steps / math.sqrt(shape[1])
    return net.random(shape, dtype, scale=scale, zero_point=0)


def _bias(net, units, scale):
    real = net.rng.normal(0, 0.5, units)
    if not scale:
        return net.constant(real, "float32")
    return net.constant(
        (real / scale).round(), "int64" if net.dtype.size_bytes > 1 else "int32", scale
    )


def lstm(net, x, units, *, time_major=False, cell_clip=0.0, cell_power=-11, gain=1):
    """UNIDIRECTIONAL_SEQUENCE_LSTM. A large `gain` makes the gates' sums saturate."""
    state = x.shape[int(time_major)], units
    quantized = bool(x.scale)
    hidden = net.variable(state, scale=1.1 / x.dtype.limits[1] if quantized else None)
    cell = net.variable(state, "int16", scale=2.0**cell_power) if quantized else net.variable(state)
    inputs = [_weights(net, (units, x.shape[2]), gain) for _ in range(4)]
    recurrents = [_weights(net, (units, units), gain) for _ in range(4)]
    biases = [_bias(net, units, x.scale * weights.scale) for weights in inputs]
    operands = [
        x,
        *inputs,
        *recurrents,
        *[None] * 3,
        *biases,
        None,
        None,
        hidden,
        cell,
        *[None] * 4,
    ]
    y = net.like(hidden, (*x.shape[:2], units))
    attrs = {"time_major": time_major, "cell_clip": cell_clip}
    return net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, y, **attrs)


def svdf(net, x, units, *, rank=1, memory=4, state="int16"):
    filters = units * rank
    features = _weights(net, (filters, x.shape[1]))
    time = _weights(net, (filters, memory), dtype=state)
    history = net.variable((x.shape[0], filters * memory), state)
    operands = [x, features, time, _bias(net, units, history.scale * time.scale), history]
    y = net.tensor((x.shape[0], units))
    return net.op("SVDF", operands, y, rank=rank, fused_activation_function="RELU")
