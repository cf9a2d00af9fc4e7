"""Operators that real exports contain and TFLite Micro lacks: numpy equals LiteRT, and C numpy."""

import numpy as np
import pytest

import npuc
from npuc.errors import NpucError
from npuc.ir import DType
from npuc.tflite import read_model
from support import exports
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.damage import attempt, damage_graph, memory_cap
from support.firmware import HELIUM, HOST, Board
from support.oracles import litert

FAMILIES = exports.EXACT + exports.CLOSE


def built(*families, seed=0):
    net = Net(seed)
    return net.tflite(*(result for family in families for result in family(net))), net.module()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", FAMILIES)
def test_numpy_equals_litert(family, seed):
    data, module = built(family, seed=seed)
    calls = sampled_calls(module, 8)
    assert_same(run_calls(module, calls), litert(data, calls), exact=family in exports.EXACT)


@pytest.mark.parametrize(
    "platform",
    [pytest.param(HOST, id="host"), pytest.param(HELIUM, id="helium", marks=pytest.mark.firmware)],
)
@pytest.mark.parametrize("families", [exports.EXACT, exports.CLOSE], ids=["exact", "close"])
def test_c_equals_numpy(tmp_path, platform, families):
    _, module = built(*families)
    calls = sampled_calls(module)
    with Board(tmp_path, [npuc.compile(module, "reference-cpu")], platform) as board:
        found = [board.invoke(inputs) for inputs in calls]
    assert_same(found, run_calls(module, calls), exact=families is exports.EXACT)


@pytest.mark.parametrize("kind", ["SCATTER_ND", "UNSORTED_SEGMENT_SUM", "REVERSE_SEQUENCE"])
def test_an_index_out_of_range_ends_the_run(tmp_path, kind):
    net = Net(dtype="float32")
    x, given = net.input((2, 3)), net.input((2, 1) if kind == "SCATTER_ND" else (2,), "int32")
    # The self-test's inputs must be in range, and only this one is not.
    is_bad = net.op("EQUAL", [given, 12345], net.tensor(given.shape, "bool"))
    indices = net.op("SELECT_V2", [is_bad, given, 0], net.like(given))
    operands = {"SCATTER_ND": [indices, x, [2, 3]], "UNSORTED_SEGMENT_SUM": [x, indices, 2]}
    module = net.module(net.op(kind, operands.get(kind, [x, indices]), net.like(x)))
    inputs = [np.ones((2, 3), np.float32), np.full(indices.shape, 12345, np.int32)]
    with pytest.raises(npuc.InputError, match="out of range"):
        run_calls(module, [inputs])
    with Board(tmp_path, [npuc.compile(module, "reference-cpu")]) as board:
        assert board.call(inputs).status != 0


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_product_with_a_scale_for_each_column_equals_a_dense_layer(tmp_path, dtype):
    net = Net(dtype=dtype)
    dense = net.dense(net.input((2, 3, 8)), 5, keep_dims=True, per_channel=True, bias=False)
    assert dense.producer.input(1).dtype is DType.INT8
    product = net.op("BATCH_MATMUL", dense.producer.operands, net.like(dense), adj_y=True)
    module = net.module(dense, product)
    (inputs,) = sampled_calls(module, 1)
    with Board(tmp_path, [npuc.compile(module, "reference-cpu")]) as board:
        for expected, found in (*run_calls(module, [inputs]), board.invoke(inputs)):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("count", [5, pytest.param(400, marks=pytest.mark.long)])
@pytest.mark.parametrize("family", FAMILIES)
def test_damaged_models_run_or_are_refused_in_one_line(family, count):
    data, _ = built(family)
    with memory_cap():
        for seed in range(count):
            with attempt(seed) as rng:
                try:
                    module = read_model(damage_graph(data, rng), "model")
                    run_calls(module, sampled_calls(module, 1))
                except NpucError as error:
                    assert len(str(error).splitlines()) == 1
