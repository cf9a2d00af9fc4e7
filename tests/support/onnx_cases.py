"""Float ONNX models of one operator or a few, in the forms that real models have."""

from functools import partial

import numpy as np

from support.onnx_models import model

_SIGNAL, _ROWS = "float[1,4,21] x", "float[2,6,16] x"
_PAIR = "float[1,4,9,8] x, float[1,4,1,8] z"
_FILTER = {"w": (6, 4, 3, 3), "b": (6,)}
_STATISTICS = {"g": (4,), "o": (4,), "m": (4,), "v": np.array([0.5, 1, 2, 0.1])}


def _case(nodes, *arguments, **constants):
    return partial(model, nodes, *arguments, **constants)


def _resize(attributes, sizes):
    return _case(f'y = Resize<{attributes}>(x, "", "", s)', s=[1, 4, *sizes])


def _einsum(equation, inputs, operands, **constants):
    return _case(f'y = Einsum<equation="{equation}">({operands})', inputs, **constants)


def _places(*axes):
    """The indices that PyTorch writes for a slice."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


_VOLUME = "float[1,4,5,4,3] x"
_LINEAR = 'mode="linear", coordinate_transformation_mode='

# All of these are wholly on the NPU once they are quantized.
ON_THE_NPU = {
    "conv": _case("y = Conv<pads=[1,1,1,1]>(x, w, b)", **_FILTER),
    "conv-strided": _case("y = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w, b)", **_FILTER),
    "conv-uneven": _case("y = Conv<pads=[2,0,0,1], dilations=[2,1]>(x, w)", **_FILTER),
    "conv-same-lower": _case('y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)', **_FILTER),
    "conv-grouped": _case("y = Conv<group=2>(x, w, b)", w=(6, 2, 3, 3), b=(6,)),
    "conv-depthwise": _case("y = Conv<group=4, pads=[1,1,1,1]>(x, w)", w=(8, 1, 3, 3)),
    "conv-causal": _case("y = Conv<pads=[4,0], dilations=[2]>(x, w)", _SIGNAL, w=(5, 4, 3)),
    "conv-batch": _case("y = Conv(x, w, b)", "float[3,4,5,5] x", **_FILTER),
    "conv-volume": _case(
        "y = Conv<pads=[1,1,1,1,1,1]>(x, w, b)", _VOLUME, w=(6, 4, 3, 3, 3), b=(6,)
    ),
    "conv-volume-grouped": _case(
        "y = Conv<group=2, strides=[2,1,1], dilations=[2,1,1], pads=[2,0,0,1,0,1]>(x, w)",
        "float[2,4,5,4,3] x",
        w=(6, 2, 2, 1, 3),
    ),
    "max-pool-volume": _case(
        "y = MaxPool<kernel_shape=[3,2,2], strides=[2,2,1], pads=[1,0,0,1,0,0]>(x)", _VOLUME
    ),
    "average-volume": _case("y = AveragePool<kernel_shape=[2,2,2], strides=[2,1,1]>(x)", _VOLUME),
    "einsum-attention": _einsum("bihd, bjhd -> bhij", "float[1,5,2,4] x, float[1,3,2,4] z", "x, z"),
    "einsum-dense": _einsum("...d,hde->...he", _ROWS, "x, w", w=(2, 16, 3)),
    "einsum-outer": _einsum("j,i", "float[5] x, float[3] z", "x, z"),
    "einsum-sum": _einsum("abc->ca", _ROWS, "x"),
    "gather-nd": _case("y = GatherND(x, i)", _ROWS, i=[[[1, -1]], [[0, 2]], [[0, 3]]]),
    "assign-slice": _case(
        "y = ScatterND(x, i, z)",
        "float[1,3,6] x, float[1,3,2] z",
        i=_places([0], range(3), [2, 3]),
    ),
    "gather-elements": _case(
        "y = GatherElements<axis=1>(x, i)", "float[2,5] x", i=[[4, 0], [-2, 1]]
    ),
    "nan-to-zero": _case("s = Tanh(x) n = IsNaN(s) y = Where(n, zero, s)", _ROWS, zero=0.0),
    "assign-rows": _case("y = ScatterND(x, i, z)", f"{_ROWS}, float[2,16] z", i=[[1, 4], [0, -1]]),
    "conv-norm-relu6": _case(
        "c = Conv(x, w) n = BatchNormalization(c, g, o, m, v) y = Clip(n, low, high)",
        w=(4, 4, 3, 3),
        low=0.0,
        high=6.0,
        **_STATISTICS,
    ),
    "conv-residual": _case(
        "c = Conv<pads=[1,1,1,1]>(x, w) s = Add(c, x) y = Relu(s)", w=(4, 4, 3, 3)
    ),
    "conv-hard-swish": _case("c = Conv(x, w, b) y = HardSwish(c)", **_FILTER),
    "conv-silu": _case("c = Conv(x, w, b) s = Sigmoid(c) y = Mul(c, s)", **_FILTER),
    "deconv": _case("y = ConvTranspose<strides=[2,2]>(x, w, b)", w=(4, 3, 2, 2), b=(3,)),
    "deconv-padded": _case(
        "y = ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]>(x, w)",
        w=(4, 3, 3, 3),
    ),
    "deconv-same": _case("y = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(x, w)", w=(4, 3, 4, 4)),
    "deconv-grouped": _case(
        "y = ConvTranspose<group=2, dilations=[2], strides=[3]>(x, w)", _SIGNAL, w=(4, 1, 3)
    ),
    "flatten-gemm": _case(
        "c = Conv(x, w, b) f = Flatten(c) y = Gemm<transB=1>(f, d, e)",
        d=(5, 252),
        e=(5,),
        **_FILTER,
    ),
    "gemm-unflatten": _case(
        "d = Gemm(x, a, e) r = Reshape(d, s) y = Conv(r, w, b)",
        "float[2,7] x",
        a=(7, 80),
        e=(80,),
        s=[0, 4, -1, 4],
        **_FILTER,
    ),
    "gemm-scaled": _case(
        "y = Gemm<transA=1, alpha=0.5, beta=2.0>(x, w, b)", "float[7,3] x", w=(7, 5), b=(5,)
    ),
    "matmul-bias": _case("p = MatMul(x, w) y = Add(p, b)", _ROWS, w=(16, 5), b=(5,)),
    "matmul-computed": _case("t = Transpose<perm=[0,2,1]>(x) y = MatMul(x, t)", _ROWS),
    "gelu-matmul": _case("g = Gelu(x) y = MatMul(g, w)", _ROWS, w=(16, 5)),
    "max-pool": _case("y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)"),
    "max-pool-ceil": _case("y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)"),
    "max-pool-signal": _case("y = MaxPool<kernel_shape=[4], strides=[4]>(x)", _SIGNAL),
    "average": _case("y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)"),
    "average-same": _case("y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)"),
    "average-borders": _case(
        "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)"
    ),
    "average-with-pads": _case(
        "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)"
    ),
    "average-ceil": _case("y = AveragePool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(x)"),
    "global-average": _case("y = GlobalAveragePool(x)"),
    "global-max": _case("y = GlobalMaxPool(x)", _SIGNAL),
    **{kind: _case(f"y = {kind}(x, z)", _PAIR) for kind in ("Add", "Sub", "Mul", "Max", "Min")},
    "Sum": _case("y = Sum(x, z, x)", _PAIR),
    "Mean": _case("y = Mean(x, z)", _PAIR),
    "standardize": _case("s = Sub(x, m) y = Div(s, v)", m=(4, 1, 1), v=np.array([[[2.0]]] * 4)),
    "by-scalars": _case("s = Mul(x, a) y = Sub(b, s)", a=0.7, b=1.0),
    "PRelu": _case("y = PRelu(x, a)", a=(4, 1, 1)),
    "Clip": _case("t = Tanh(x) y = Clip(t, low, high)", low=-0.3, high=0.7),
    "Pow": _case("y = Pow(x, p)", p=3.0),
    "root": _case("a = Abs(x) s = Add(a, one) r = Sqrt(s) i = Reciprocal(r) y = Log(i)", one=1.0),
    **{
        kind: _case(f"y = {kind}(x)")
        for kind in """Celu Cos Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Mish Selu
        Sigmoid Softplus Softsign Tanh ThresholdedRelu""".split()  # noqa: SIM905
    },
    "QuickGelu": _case("y = com.microsoft.QuickGelu(x)"),
    "softmax": _case("y = Softmax(x)", _ROWS),
    "softmax-channels": _case("y = Softmax<axis=1>(x)"),
    "batch-norm": _case("y = BatchNormalization(x, g, o, m, v)", **_STATISTICS),
    "batch-norm-rows": _case(
        "y = BatchNormalization(x, g, o, m, v)", "float[3,4] x", **_STATISTICS
    ),
    "layer-norm": _case("y = LayerNormalization(x, g, o)", _ROWS, g=(16,), o=(16,)),
    "instance-norm": _case("y = InstanceNormalization(x, g, o)", g=(4,), o=(4,)),
    "group-norm": _case("y = GroupNormalization<num_groups=2>(x, g, o)", g=(4,), o=(4,)),
    "unit-length": _case("y = LpNormalization(x)", _ROWS),
    **{
        kind: _case(f"y = {kind}<keepdims=0>(x, a)", a=[-1, 2])
        for kind in ("ReduceL1", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum")
    },
    "concat": _case("t = Tanh(x) y = Concat<axis=1>(x, t, c)", c=(1, 2, 9, 8)),
    "split": _case("y, z = Split<axis=1>(x, s)", outputs="y z", s=[1, 3]),
    "slice": _case("y = Slice(x, s, e, a, t)", s=[1, -2], e=[99, -99], a=[2, -1], t=[2, -3]),
    "gather": _case("y = Gather<axis=1>(x, i)", i=[[3, 0], [-1, 1]]),
    "shuffle": _case(
        "r = Reshape(x, s) t = Transpose<perm=[0,2,1,3,4]>(r) u = Reshape(t, e) y = Conv(u, w, b)",
        s=[1, 2, 2, 9, 8],
        e=[1, 4, 9, 8],
        **_FILTER,
    ),
    "computed-shape": _case(
        "s = Shape(x) n = Gather(s, i) u = Unsqueeze(n, a) c = Concat<axis=0>(u, m) "
        "r = Reshape(x, c) y = Relu(r)",
        i=1,
        a=[0],
        m=[-1],
    ),
    **{
        f"pad-{mode}": _case(f'y = Pad<mode="{mode}">(x, p)', p=[0, 0, 2, 1, 0, 0, 1, 2])
        for mode in ("constant", "reflect", "edge", "wrap")
    },
    "pad-filled": _case("y = Pad(x, p, f)", p=[0, 1, -2, 0, 0, 0, 1, 0], f=1.5),
    "expand-tile": _case(
        "e = Expand(x, s) y = Tile(e, r)", "float[3,1] x", s=[2, 1, 4], r=[1, 2, 1]
    ),
    "depth-to-space": _case("y = DepthToSpace<blocksize=2>(x)", "float[1,8,3,5] x"),
    "pixel-shuffle": _case('y = DepthToSpace<blocksize=2, mode="CRD">(x)', "float[1,8,3,5] x"),
    "space-to-depth": _case("y = SpaceToDepth<blocksize=2>(x)", "float[1,3,4,6] x"),
    "nearest": _case('y = Resize(x, "", s)', s=[1.0, 1.0, 2.0, 2.0]),
    "nearest-uneven": _resize('nearest_mode="ceil"', (13, 5)),
    "linear": _resize(f'{_LINEAR}"half_pixel"', (18, 16)),
    "linear-thirds": _resize(f'{_LINEAR}"pytorch_half_pixel"', (27, 24)),
    "linear-corners": _resize(f'{_LINEAR}"align_corners"', (18, 16)),
    "linear-signal": _case('y = Resize<mode="linear">(x, "", s)', _SIGNAL, s=[1.0, 1.0, 2.0]),
}

_SEQUENCE = "float[5,2,3] x"
# These have something in float or on indices, as they would in TFLite.
PARTLY_ON_THE_CPU = {
    "LogSoftmax": _case("y = LogSoftmax(x)", _ROWS),
    "ArgMax": _case("c = Conv(x, w, b) y = ArgMax<axis=1>(c)", **_FILTER),
    "Where": _case("c = Greater(x, zero) n = Neg(x) y = Where(c, x, n)", zero=0.0),
    "LRN": _case("y = LRN<size=3, alpha=0.5>(x)"),
    "Trilu": _case("m = Trilu(c, k) t = Trilu<upper=0>(x) y = Add(t, m)", _ROWS, c=(6, 16), k=2),
    "einsum-three": _einsum("ab,bc,cd->da", "float[2,3] x, float[3,4] z", "x, z, w", w=(4, 5)),
    "gather-nd-computed": _case("y = GatherND(x, i)", "float[5,6,2] x, int64[3,2] i"),
    "TopK": _case("y, z = TopK<axis=1>(x, k)", _ROWS, "y z", k=[2]),
    "CumSum": _case("y = CumSum<reverse=1>(x, a)", a=1),
    "ReduceL2": _case("y = ReduceL2(x, a)", a=[1]),
    "Div": _case("e = Exp(z) y = Div(x, e)", _PAIR),
    "two-layers": _case("c = Conv(x, w, b) r = Relu(c) y = Conv(r, v)", v=(3, 6, 3, 3), **_FILTER),
    "embedding": _case("e = Gather(t, x) y = MatMul(e, w)", "int64[1,7] x", t=(5, 8), w=(8, 3)),
    "bytes": _case(
        "c = Cast<to=1>(x) d = Div(c, n) y = Conv(d, w)", "uint8[1,4,5,5] x", n=255.0, **_FILTER
    ),
    "LSTM": _case(
        'y, h, c = LSTM<hidden_size=4, direction="bidirectional">(x, w, r, b)',
        _SEQUENCE,
        "y h c",
        w=(2, 16, 3),
        r=(2, 16, 4),
        b=(2, 32),
    ),
    **{
        f"GRU-{order}": _case(
            f'y = GRU<hidden_size=4, linear_before_reset={order}>(x, w, r, b, "", h)',
            _SEQUENCE,
            w=(1, 12, 3),
            r=(1, 12, 4),
            b=(1, 24),
            h=(1, 2, 4),
        )
        for order in (0, 1)
    },
    "RNN": _case(
        'y = RNN<hidden_size=4, direction="reverse">(x, w, r)', _SEQUENCE, w=(1, 4, 3), r=(1, 4, 4)
    ),
}
# In forms that only opsets before 13 have.
OLD = {
    "softmax-flattened": _case("y = Softmax(x)", opset=11),
    "attributes": _case(
        "p = Pad<pads=[0,0,1,0,0,0,0,2], value=0.5>(x) c = Clip<min=-1.0, max=0.7>(p) "
        "s = Slice<starts=[1], ends=[5], axes=[3]>(c) u = Unsqueeze<axes=[0]>(s) "
        "y = ReduceMean<axes=[2]>(u)",
        opset=9,
    ),
    "upsample": _case("y = Upsample(x, s)", opset=9, s=[1.0, 1.0, 2.0, 3.0]),
}
CASES = ON_THE_NPU | PARTLY_ON_THE_CPU
