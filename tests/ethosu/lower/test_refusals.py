"""Each rule refuses an operator that breaks it, and says what it found."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from npuc.ir import Op
from npuc.ir.rewriter import link
from npuc_ethosu.lower.catalogue import GENERAL_RULES, all_lowerings
from npuc_ethosu.support.manual import manual
from support.builder import Net, quantized
from support.lowering import exact, refusals
from support.recurrent import lstm, svdf
from support.stateful import accumulator, counted_loop

IMAGE = (1, 4, 4, 8)


def changed(result, index, **fields):
    """Gives another type to an input of the operator that makes `result`."""
    value = result.producer.input(index)
    value.type = dataclasses.replace(value.type, **fields)


def custom(net):
    net.function.ops.append(
        link(Op("CUSTOM:Tracker", (net.input((4,)),), (net.tensor((4,), "float32"),)))
    )


def signed_quotient(net):
    x, y = (net.dequantize(net.input((4,))) for _ in "xy")
    net.quantize(net.op("DIV", [x, y]))


def resized(net, dtype):
    net.op("RESIZE_BILINEAR", [net.input(IMAGE, dtype), [12, 12]], (1, 12, 12, 8))


def lstm_with_relu(net):
    op = lstm(net, net.input((1, 2, 4)), 4).producer
    op.attrs = op.attrs._replace(fused_activation_function="RELU")


def dense_with_shuffled_weights(net):
    op = net.dense(net.input((1, 16)), 4).producer
    op.attrs = op.attrs._replace(weights_format="SHUFFLED4x16INT8")


def dense_with_computed_bias(net):
    net.op("FULLY_CONNECTED", [net.input((1, 4)), net.random((4, 4)), net.input((4,), "int32")])


def dense_with_a_large_sum_of_four_bits(net):
    weights = net.constant(np.full((1, 8192), 7), "int4", 0.01)
    net.op("FULLY_CONNECTED", [net.input((1, 8192), "int16"), weights], (1, 1))


# For each rule, a model that breaks it and a part of the value that is reported.
BROKEN = {
    "operator": (lambda n: n.l2_normalize(n.input(IMAGE)), "L2_NORMALIZATION"),
    "custom-operator": (custom, "Tracker"),
    "control-flow": (lambda n: counted_loop(n, n.input((1, 4)), 2), "WHILE"),
    "resource-variable": (lambda n: accumulator(n, n.input((4,))), "resource variables"),
    "float": (lambda n: n.conv(n.input(IMAGE, "float32"), 4), "float32"),
    "quotient": (signed_quotient, "1"),
    "type": (lambda n: n.op("ELU", [n.input(IMAGE, "int16")]), "int16"),
    "matching-types": (lambda n: n.add(n.input(IMAGE), n.input(IMAGE, "uint8")), "int8, uint8"),
    "dynamic-shape": (lambda n: n.op("RELU", [n.input(IMAGE, open_axes=[1])]), "dynamic"),
    "empty-tensor": (lambda n: n.op("RELU", [n.input((0, 4))]), "[0, 4]"),
    "shapes": (lambda n: n.op("RELU", [n.input((4,))], (5,)), "[5]"),
    "constant-parameter": (dense_with_computed_bias, "input_1"),
    "quantization": (lambda n: n.op("RELU", [n.input(IMAGE, zero_point=200)]), "200"),
    "scale-range": (lambda n: n.quantize(n.input(IMAGE, scale=1.0), scale=1e-10), "1e+10"),
    "variable": (lambda n: n.op("RELU", [n.variable(IMAGE)]), "a variable"),
    "operation-count": (lambda n: n.transpose(n.input((9,) * 6), (5, 4, 3, 2, 1, 0)), "6561"),
    "slower-than-cpu": (
        lambda n: n.op("GATHER", [n.input((900, 4)), n.rng.permutation(900)]),
        "3600",
    ),
    "arg-length": (
        lambda n: n.op("ARG_MAX", [n.input((40_000,)), 0], n.tensor((), "int32")),
        "40000",
    ),
    "average-size": (
        lambda n: n.average_pool(n.input((1, 80, 80, 1)), 70, stride=1, padding="SAME"),
        "4900",
    ),
    "bias": (lambda n: n.dense(n.input((1, 4), "int16"), 1, bias=[2**39]), str(2**39)),
    "computed-indices": (
        lambda n: n.op("GATHER", [n.input((9,)), n.input((2,), "int32")], (2,)),
        "run time",
    ),
    "computed-weights": (lambda n: n.op("BATCH_MATMUL", [n.input((4, 4), "uint8")] * 2), "uint8"),
    "divisor": (lambda n: n.op("DIV", [n.input(IMAGE), n.input(IMAGE)]), "run time"),
    "threshold": (
        lambda n: n.op("LESS", [n.input(IMAGE), n.input(IMAGE)], n.tensor(IMAGE, "bool")),
        "other tensors",
    ),
    "extent": (lambda n: n.softmax(n.input((1, 70_000))), "70000"),
    "int16-resize": (lambda n: resized(n, "int16"), "1048576"),
    "int16-table": (lambda n: n.op("SQRT", [n.input(IMAGE, "int16")]), "up to"),
    "int16-zero-point": (lambda n: n.conv(n.input(IMAGE, "int16", zero_point=3), 4), "(3, 0)"),
    "int4-sums": (dense_with_a_large_sum_of_four_bits, "up to"),
    "int32-range": (lambda n: n.op("ADD", [n.input((4,), "int32"), 1]), "unknown"),
    "plain-lstm": (lstm_with_relu, "RELU"),
    "reference-kernel": (
        lambda n: n.op("HARD_SWISH", [n.input((4,))], n.tensor((4,), scale=1e-4)),
        "1/128",
    ),
    "resize-fractions": (lambda n: resized(n, "uint8"), "4/12"),
    "softmax-classes": (lambda n: n.softmax(n.input((5000,)), dtype="int16"), "5000"),
    "softmax-scale": (lambda n: n.softmax(n.input((4,), "int16", scale=5.0)), "5"),
    "state": (
        lambda n: changed(svdf(n, n.input((1, 4)), 4), 4, quantization=quantized(0.1, 7)),
        "zero point 7",
    ),
    "sum-length": (lambda n: n.op("SUM", [n.input((2**24,), "int32"), [0]], ()), str(2**24)),
    "svdf-memory": (lambda n: svdf(n, n.input((1, 4)), 4, memory=130), "130"),
    "uint8-rounding": (lambda n: n.dense(n.input((1, 4), "uint8"), 4, scale=1e9), "e-"),
    "weight-scales": (
        lambda n: changed(n.conv(n.input(IMAGE), 4), 1, quantization=quantized([1, 2])),
        "2 scales",
    ),
    "weight-sum": (
        lambda n: n.dense(n.input((1, 65_536)), 1, weights=np.full(65_536, -128)),
        "8388608",
    ),
    "weight-type": (
        lambda n: n.op("FULLY_CONNECTED", [n.input((4, 4), "int16"), n.random((4, 4), "int16")]),
        "int16",
    ),
    "weights-format": (dense_with_shuffled_weights, "SHUFFLED"),
    "window-size": (lambda n: n.depthwise(n.input((1, 1, 5000, 1)), (1, 5000)), "5000"),
}
RULES = {*GENERAL_RULES, *(rule for lowering in all_lowerings() for rule in lowering.rules)}


def test_every_rule_has_a_name_of_its_own_and_a_case():
    # In tests/ethosu/settings and test_zero_points.py, since they need other targets.
    elsewhere = ["unconfirmed-setting", "int16-input-zero-point"]
    elsewhere += ["int32-activation", "int32-counter", "scatter-indices"]  # test_native_operations
    elsewhere += ["int48", "index-range"]  # in tests/system/test_tosa_models.py
    assert sorted(rule.name for rule in RULES) == sorted([*BROKEN, *elsewhere])


@pytest.mark.parametrize("rule", BROKEN)
def test_a_rule_refuses(rule):
    build, found = BROKEN[rule]
    net = Net()
    build(net)
    refusal = refusals(net)[0]
    assert refusal.rule == rule
    assert found in refusal.found
    assert refusal.found in refusal.reason
    assert refusal.limit in refusal.reason
    assert refusal.remedy

    listed = [each.rules for each in all_lowerings() if refusal.op.kind in each.kinds]
    assert rule in [each.name for rules in (GENERAL_RULES, *listed) for each in rules]


def test_a_wrong_type_is_told_the_right_ones():
    net = Net(dtype="uint8")
    net.op("LOG", [net.input(IMAGE)])
    assert refusals(net)[0].reason == "the type is uint8, but must be int8 or int16 for LOG"


def test_the_operators_of_a_resource_variable_fall_back_as_one():
    net = Net()
    (cause,) = exact(net, accumulator(net, net.input((1, 4)))).report["fallbacks"]
    kinds = {operator["kind"] for operator in cause["operators"]}
    assert kinds == {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}


def test_views_that_are_too_scattered_together_are_refused_late():
    net = Net()
    first = net.transpose(net.input((9,) * 6), (2, 1, 0, 3, 4, 5))
    halves = net.op("SLICE", [first, [0] * 6, [9] * 5 + [8]], (9,) * 5 + (8,))
    result = net.transpose(halves, (0, 1, 2, 5, 4, 3))
    assert refusals(net) == []
    (cause,) = exact(net, result).report["fallbacks"]
    assert cause["rule"] == "operation-count"


@pytest.mark.parametrize(
    "build",
    [
        lambda n, x: n.quantize(x, "int32", scale=x.scale / 7e4),
        lambda n, x: n.op("LEAKY_RELU", [x], n.like(x, scale=x.scale / 7e4), alpha=0.1),
        lambda n, x: n.add(x, n.input(x.shape, scale=50.0), scale=x.scale),
        lambda n, x: n.mul(x, x, scale=x.scale**2 / 4),
        lambda n, x: n.mean(x, scale=x.scale / 7e4),
        lambda n, _: n.conv(n.input(IMAGE, "int8"), 4, scale=1e-9),
    ],
)
def test_scales_at_which_the_cpu_wraps_round(build):
    net = Net(dtype="int16")
    build(net, net.input(IMAGE))
    assert [refusal.rule for refusal in refusals(net)] == ["scale-range"]


def test_an_svdf_whose_state_is_an_output_keeps_its_layout_on_the_cpu():
    net = Net()
    y = svdf(net, net.input((1, 4)), 4)
    net.returns(y, y.producer.input(4))
    assert [refusal.rule for refusal in refusals(net)] == ["state"]


def test_the_manual_is_current():
    page = Path(__file__).parents[3] / "docs" / "operators.md"
    assert page.read_text() == manual(), "run `make docs`"
