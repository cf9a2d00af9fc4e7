"""`verify` passes what is right, and finds what is wrong and where. These need no NPU."""

from dataclasses import replace

import numpy as np
import pytest

import npuc
from npuc.tflite import read_model
from support.builder import Net
from support.stateful import accumulator, counted_loop


def compiled(source, **options):
    return read_model(npuc.compile(source, "reference-cpu", **options).tflite, "compiled")


def classifier(beta=1.0):
    net = Net()
    x = net.conv(net.conv(net.input((1, 6, 6, 3)), 8, name="first"), 8, name="second")
    return net.module(net.softmax(net.dense(x, 4), beta, name="scores"))


def flip_a_weight(op):
    weights = op.input(1)
    weights.data = weights.data.copy()
    weights.data.flat[0] ^= 64


def test_a_sound_file_passes():
    seen = []
    result = npuc.verify(classifier(), compiled(classifier()), samples=5, progress=seen.append)
    assert result.passed
    assert (result.calls, result.inner_tensors) == (5, 4)
    assert "Identical on 5 inputs" in str(result)
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_a_mismatch_names_the_output_the_size_and_the_operator():
    source, damaged = classifier(), compiled(classifier())
    flip_a_weight(damaged.main.ops[1])
    inputs = [np.random.default_rng(0).integers(-128, 128, (1, 6, 6, 3), np.int8)]
    result = npuc.verify(source, damaged, inputs)
    gaps = abs(npuc.run(source, inputs)[0].astype(int) - npuc.run(damaged, inputs)[0])
    assert not result
    assert result.mismatches[0].difference == (np.count_nonzero(gaps), 4, gaps.max())
    assert "output_0 ('scores')" in str(result)
    assert "first fault: operator 1, CONV_2D 'second'" in str(result)


def test_a_fault_that_the_softmax_hides_still_fails():
    damaged = compiled(classifier(beta=1e-4))
    flip_a_weight(damaged.main.ops[0])
    result = npuc.verify(classifier(beta=1e-4), damaged)
    assert not result.passed
    assert not result.mismatches
    assert result.fault.operator.name == "first"


def test_a_wrong_weight_that_no_sample_shows_still_fails():
    net = Net()
    source = net.module(net.dense(net.input((1, 8)), 2, activation="RELU", bias=[0, -(10**6)]))
    damaged = compiled(source)
    assert npuc.verify(source, damaged).passed
    weights = damaged.main.ops[0].input(1)
    weights.data = weights.data ^ np.array([[0], [1]], np.int8)
    result = npuc.verify(source, damaged)
    assert not (result.passed or result.mismatches or result.fault)
    assert "not those that npuc wrote" in str(result)


def test_a_pair_other_than_a_source_and_its_compilation_gets_a_warning():
    source, product = classifier(), compiled(classifier())
    assert npuc.verify(source, product).warning is None
    assert "give the source first" in str(npuc.verify(product, source))
    assert "neither model is compiled" in str(npuc.verify(source, source))
    assert "both models are compiled" in str(npuc.verify(product, product))


def test_a_file_without_provenance_is_judged_by_its_outputs():
    damaged = classifier()
    assert npuc.verify(classifier(), damaged).inner_tensors == 0
    flip_a_weight(damaged.main.ops[2])
    result = npuc.verify(classifier(), damaged)
    assert result.mismatches
    assert result.fault is None


def test_a_wrong_output_scale_fails():
    damaged = compiled(classifier())
    output = damaged.main.results[0]
    output.type = replace(
        output.type, quantization=replace(output.type.quantization, scales=(0.5,))
    )
    assert "scale 0.5" in npuc.verify(classifier(), damaged).failure


def test_another_model_fails():
    net = Net()
    other = net.module(net.tanh(net.input((1, 5))))
    assert "int8[1, 6, 6, 3]" in npuc.verify(classifier(), compiled(other)).failure


def test_a_compiled_model_that_cannot_run_fails():
    damaged = compiled(classifier())
    op = damaged.main.ops[1]
    damaged.offsets[op.output] = damaged.offsets[op.input(0)]
    assert "failed on sample 1 (noise)" in npuc.verify(classifier(), damaged).failure


def test_a_fault_in_a_loop_body_is_located():
    net = Net()
    source = net.module(counted_loop(net, net.input((1, 8)), rounds=3))
    damaged = compiled(source)
    assert npuc.verify(source, damaged).passed
    flip_a_weight(next(op for op in damaged.functions[2].ops if op.kind == "FULLY_CONNECTED"))
    operator = npuc.verify(source, damaged).fault.operator
    assert (operator.subgraph, operator.kind) == (2, "FULLY_CONNECTED")


def test_lost_state_shows_on_the_second_call():
    net = Net()
    source = net.module(accumulator(net, net.input((1, 8))))
    damaged = compiled(source)
    damaged.main.ops = [op for op in damaged.main.ops if op.kind != "ASSIGN_VARIABLE"]
    result = npuc.verify(source, damaged, np.full((1, 8), 20, np.int8))
    assert result.mismatches[0].call == "call 2 with the given input"


def two_signatures():
    net = Net()
    net.returns(net.dense(net.input((1, 8)), 4)).signature("first")
    other = net.subgraph("other")
    other.returns(other.dense(other.input((1, 6)), 3)).signature("second")
    return net.module()


def test_every_signature_is_called():
    damaged = compiled(two_signatures())
    assert npuc.verify(two_signatures(), damaged, samples=3).calls == 6
    flip_a_weight(damaged.functions[1].ops[0])
    assert "of 'second'" in str(npuc.verify(two_signatures(), damaged))
    assert not npuc.verify(two_signatures(), damaged, signature="first").mismatches


def test_a_lost_signature_fails():
    damaged = compiled(two_signatures())
    damaged.signatures = damaged.signatures[:1]
    assert "no signature 'second'" in npuc.verify(two_signatures(), damaged).failure


def test_the_source_takes_the_shapes_that_were_compiled():
    net = Net()
    source = net.module(net.tanh(net.input((1, 4), open_axes=[0]), open_axes=[0]))
    assert npuc.verify(source, compiled(source, input_shapes={"input_0": (3, 4)})).passed


def test_each_signature_takes_the_shapes_that_were_compiled():
    net = Net()
    net.returns(net.tanh(net.input((1, 8)))).signature("first")
    other = net.subgraph("other")
    x = other.input((1, 6), name="x", open_axes=[0])
    other.returns(other.tanh(x, open_axes=[0])).signature("second")
    source = net.module()
    assert npuc.verify(source, compiled(source, input_shapes={"x": (3, 6)})).passed
    assert npuc.run(source, np.zeros((3, 6), np.int8), signature="second")[0].shape == (3, 6)


def quotient(size):
    net = Net()
    x = net.input((size,), zero_point=0)
    return net.module(net.op("DIV", [net.random((size,)), x]))


def test_samples_that_the_source_refuses_are_left_out():
    result = npuc.verify(quotient(4000), compiled(quotient(4000)), samples=4)
    assert result.passed
    assert 0 < result.calls < 4


def test_nothing_passes_without_a_call():
    with pytest.raises(npuc.InputError, match="divisor of zero"):
        npuc.verify(quotient(4000), compiled(quotient(4000)), samples=1)
