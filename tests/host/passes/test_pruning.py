import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuc.ir import DType, TensorType, clone, verify
from npuc.passes.channels import channel_bounds
from npuc.passes.pruning import prune_channels
from npuc.tflite import load, write_model
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.oracles import oracle, tflm
from support.passes import after, assert_ir, assert_left_alone
from support.shared import model_path


def source_layer(net, bias=(0, 0, 0, 0), zero_rows=(), **options):
    """Four channels at a zero point of -3, each step of which is about 100 steps of the bias."""
    weights = net.rng.integers(-127, 128, (4, 1, 1, 3))
    weights[list(zero_rows)] = 0
    x = net.input((1, 5, 4, 3))
    return net.conv(x, 4, 1, weights=weights, bias=np.array(bias), zero_point=-3, **options)


def pruned(source):
    """The pruned module, which an interpreter has found to give the same results."""
    module = after(source, "prune-channels")
    calls = sampled_calls(source)
    assert_same(oracle(write_model(module), calls), oracle(write_model(source), calls))
    return module


def kept(module, position=0):
    return module.main.ops[position].output.source.channels


def test_constant_channels_go_from_a_whole_chain_into_the_last_bias():
    net = Net()
    x = source_layer(net, (0, 3000, 0, -(10**6)), [1], activation="RELU")
    x = net.max_pool(net.depthwise(x, 2, padding="VALID"), 2, stride=1)
    module = pruned(net.module(net.dense(net.reshape(x, (1, -1)), 5)))
    assert_ir(
        module,
        """
        func @0(%0: int8[1,5,4,3]) {
          %1: int8[1,5,4,2] = CONV_2D(%0, const int8[2,1,1,3], const int32[2]) fused_activation_function=RELU
          %2: int8[1,4,3,2] = DEPTHWISE_CONV_2D(%1, const int8[1,2,2,2], const int32[2]) padding=VALID
          %3: int8[1,3,2,2] = MAX_POOL_2D(%2) filter_height=2 filter_width=2
          %4: int8[1,12] = RESHAPE(%3, [1,12])
          %5: int8[1,5] = FULLY_CONNECTED(%4, const int8[5,12], const int32[5])
          return %5
        }
        """,  # noqa: E501
    )
    assert kept(module) == (0, 2)
    assert kept(module, 3) == tuple(range(0, 24, 2))
    assert kept(module, 4) is None


def test_a_channel_that_feeds_only_unread_channels_goes_too():
    net = Net()
    middle = np.array([[9, 0, 8, 0], [0, 7, 0, 0], [5, 0, 0, 4]])
    x = net.conv(source_layer(net), 3, 1, weights=middle)
    module = pruned(net.module(net.conv(x, 2, 1, weights=[[90, 0, 70], [-80, 0, 0]])))
    assert (kept(module, 0), kept(module, 1)) == ((0, 2, 3), (0, 2))


@pytest.mark.parametrize("reader", ["conv", "depthwise", "pad"])
def test_padding_keeps_a_constant_channel_unless_it_is_the_zero_point(reader):
    net = Net()
    x = source_layer(net, (0, 3000, 0, 0), [1, 2])
    if reader == "depthwise":
        x = net.depthwise(x)
    if reader == "pad":
        x = net.pad(x, [[0, 0], [1, 1], [0, 1], [0, 0]])
    module = pruned(net.module(net.conv(x, 2, 3 if reader == "conv" else 1)))
    assert kept(module) == (0, 1, 3)


def test_a_padded_depthwise_channel_goes_if_its_clamp_makes_it_constant():
    net = Net()
    x = net.depthwise(source_layer(net), bias=[0, 10**6, 0, 0], activation="RELU6")
    assert kept(pruned(net.module(net.conv(x, 2, 1)))) == (0, 2, 3)


def test_a_bias_is_brought_in_where_there_was_none():
    net = Net()
    x = net.mean(net.op("HARD_SWISH", [source_layer(net, (0, 3000, 0, 0), [1])]), scale=0.031)
    module = pruned(net.module(net.dense(x, 3, bias=False)))
    assert module.main.ops[-1].input(2).data.any()


def test_a_depthwise_layer_on_one_channel_loses_some_of_its_multiplier():
    net = Net()
    x = net.depthwise(net.input((1, 4, 4, 1)), multiplier=3, bias=[0, 10**6, 0])
    assert pruned(net.module(net.conv(x, 2, 1))).main.ops[0].attrs.depth_multiplier == 2


def test_one_channel_is_always_kept():
    net = Net()
    x = net.depthwise(source_layer(net, (3000, -900, 0, 5), range(4)), 1)
    assert kept(pruned(net.module(net.conv(x, 2, 1)))) == (0,)


@pytest.mark.parametrize(
    "use",
    [
        lambda net, x: [x, net.conv(x, 2, 1)],
        lambda net, x: [net.conv(net.add(x, x), 2, 1)],
        lambda net, x: [net.conv(net.softmax(x), 2, 1)],
        lambda net, x: [net.conv(x, 2, 1, groups=2)],
        lambda net, x: [net.conv(net.depthwise(x, multiplier=2), 2, 1)],
        lambda net, x: [net.conv(net.reshape(x, (1, 4, 4, 5)), 2, 1)],
        lambda net, x: [net.dense(net.mean(x, (2, 3)), 2)],
        lambda net, x: [net.conv(net.pad(x, [[0, 0], [0, 0], [0, 0], [4, 0]]), 2, 1)],
        lambda net, x: [net.conv(x, 1, 1, weights=[9] * 4, bias=[2**31 - 1])],
    ],
    ids=[
        "result",
        "add",
        "softmax",
        "groups",
        "multiplier",
        "regrouped",
        "mean",
        "pad",
        "overflow",
    ],
)
def test_a_constant_channel_is_left_alone_if_a_reader_needs_it(use):
    net = Net()
    x = source_layer(net, (0, 3000, 0, 0), [1])
    assert_left_alone(net.module(*use(net, x)), "prune-channels")


def test_a_layer_with_a_float_bias_is_left_alone():
    net = Net()
    x = net.dense(net.input((1, 8)), 2, activation="RELU", bias=[0, -(10**6)])
    bias = x.producer.input(2)
    bias.type, bias.data = TensorType((2,), DType.FLOAT32), bias.data.astype(np.float32)
    assert_left_alone(net.module(net.dense(x, 2)), "prune-channels")


def test_a_sum_that_may_overflow_is_not_taken_for_saturated():
    net = Net()
    x = source_layer(net, (0, 2**31 - 5, 0, 0))
    assert_left_alone(net.module(net.conv(x, 2, 1)), "prune-channels")


@st.composite
def sparse_networks(draw):
    """Chains in which many channels are zero, unread, saturated or close to it."""
    net = Net(draw(st.integers(0, 2**16)), draw(st.sampled_from(["int8", "uint8", "int16"])))
    rng = net.rng

    def windowed():
        return {"padding": rng.choice(["SAME", "VALID"]).item(), "kernel": int(rng.integers(1, 3))}

    def clamp():
        return {"activation": rng.choice(["NONE", "RELU", "RELU6"]).item()}

    layers = [
        lambda x: net.conv(x, int(rng.integers(1, 7)), **windowed(), **clamp()),
        lambda x: net.conv(x, 5, 1, bias=bool(rng.integers(2)), **clamp()),
        lambda x: net.depthwise(x, **windowed(), **clamp()),
        lambda x: net.average_pool(x, stride=1, **windowed(), **clamp()),
        lambda x: net.pad(x, [[0, 0], [1, 0], [0, 1], [0, 0]]),
        lambda x: net.op("RELU", [x]),
    ]
    x = net.conv(net.input((1, 7, 7, 2)), 6, **clamp())
    for layer in draw(st.lists(st.sampled_from(layers), min_size=1, max_size=5)):
        x = layer(x)
    net.returns(net.dense(net.mean(x) if draw(st.booleans()) else x, 3))
    for op in net.function.ops:
        if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            _thin_out(op, rng)
    return net.module()


def _thin_out(op, rng):
    weights, bias = op.input(1), op.optional(2)
    weights.data = weights.data.copy()
    weights.data[..., rng.random(weights.shape[-1]) < 0.15] = weights.zero_point
    if op.kind == "CONV_2D":
        weights.data[rng.random(weights.shape[0]) < 0.25] = weights.zero_point
    if bias is not None and op.kind != "FULLY_CONNECTED":
        bias.data = bias.data * rng.choice([0, 1, 1, 1, 10, 60], bias.shape).astype(bias.data.dtype)


def check_sparse_network(source):
    calls = sampled_calls(source)
    probed = clone(source)
    bounds = channel_bounds(probed.main)
    probed.main.results = list(bounds)
    for outputs in run_calls(probed, calls):
        for output, (low, high) in zip(outputs, bounds.values(), strict=True):
            pixels = output.reshape(-1, len(low))
            assert ((low <= pixels) & (pixels <= high)).all()
    module = clone(source)
    prune_channels(module)
    verify(module)
    assert_same(run_calls(module, calls), run_calls(source, calls))


@settings(max_examples=80)
@given(sparse_networks())
def test_bounds_hold_and_results_stay(source):
    check_sparse_network(source)


@pytest.mark.long
@settings(max_examples=4000)
@given(sparse_networks())
def test_bounds_hold_and_results_stay_in_thousands_of_networks(source):
    check_sparse_network(source)


def test_the_wake_word_model_loses_most_of_its_weights_and_no_bit_of_its_logits():
    source = load(model_path("mlperf_vww"))
    source.main.results.append(source.main.ops[-1].input(0))
    source = after(source, "bind-shapes")
    before, thinner = write_model(source), write_model(after(source, "prune-channels"))
    assert len(thinner) < 0.3 * len(before)
    calls = sampled_calls(source)
    assert_same(tflm(thinner, calls), tflm(before, calls))
