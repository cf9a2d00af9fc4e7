import math

import numpy as np
import pytest

from npuc.importers.building import GraphBuilder
from npuc.importers.layout import fold_transposes
from npuc.ir import DType, Module, TensorType, Value, attrs, clone, verify
from support.compare import assert_same, run_calls

TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def start(*shape):
    g = GraphBuilder()
    g.function.params.append(Value("x", TensorType(shape, DType.FLOAT32)))
    return g, g.function.params[0]


def pool(g, x):
    """An operator that needs its channels last, in a channels-first graph."""
    options = attrs.Pool2DOptions("SAME", 1, 1, 2, 2)
    return g.transpose(g.add("MAX_POOL_2D", [g.transpose(x, TO_LAST)], options), TO_FIRST)


def folded(g, *results):
    """The transposes that are left, once the results are seen to be the same."""
    g.function.results = list(results)
    before = Module("model", [g.function])
    after = clone(before)
    fold_transposes(after.main)
    verify(after)
    signatures = [[(v.name, v.type) for v in m.main.results] for m in (before, after)]
    assert signatures[0] == signatures[1]
    x = np.random.default_rng(0).normal(size=g.function.params[0].shape).astype(np.float32)
    assert_same(run_calls(after, [[x]]), run_calls(before, [[x]]), exact=True)
    return [op for op in after.main.ops if op.kind == "TRANSPOSE"]


def test_a_residual_network_keeps_only_the_transposes_at_its_edges():
    g, x = start(1, 3, 4, 5)
    a = pool(g, x)
    gains = g.constant(np.arange(3).reshape(3, 1, 1), DType.FLOAT32)
    b = g.add("MUL", [pool(g, a), gains], attrs.ActivationOptions())
    mean = g.add("MEAN", [b, g.constant([2, -1])], attrs.ReducerOptions(True))
    joined = g.concatenate([g.add("ADD", [a, mean], attrs.AddOptions()), b], 1)
    padded = g.pad(g.slice(joined, 1, 1, 2, 2), [[0, 0], [0, 1], [1, 0], [0, 2]], 0)
    assert len(folded(g, pool(g, g.slice(padded, 3, 1, 4)))) == 2


def test_transposes_cancel_across_reshapes():
    g, x = start(1, 3, 8)
    for _ in range(3):
        y = g.reshape(g.add("ABS", [pool(g, g.reshape(x, (1, 3, 1, 8)))]), (1, 3, 8))
        x = g.add("ADD", [x, y], attrs.AddOptions())
    assert len(folded(g, x)) == 2


def test_a_transpose_that_moves_nothing_goes():
    g, x = start(1, 1, 4, 5)
    assert not folded(g, pool(g, pool(g, x)))


def test_a_transpose_that_is_needed_stays():
    g, x = start(3, 4)
    assert len(folded(g, g.add("SOFTMAX", [g.transpose(x, (1, 0))], attrs.SoftmaxOptions()))) == 1


@pytest.mark.parametrize("seed", range(150))
def test_any_graph_keeps_its_results(seed):
    rng = np.random.default_rng(seed)
    g, x = start(*map(int, rng.choice([1, 2, 3, 4], 4)))
    values = [x]
    for _ in range(14):
        x = values[max(-len(values), -int(rng.integers(1, 4)))]
        rank, elements = len(x.shape), x.type.elements
        axis, part = int(rng.integers(rank)), math.gcd(elements, int(rng.integers(1, 7)))
        alike = [each for each in values if each.shape in (x.shape, x.shape[1:])]
        match rng.integers(9):
            case 0 | 1 | 2:
                y = g.transpose(x, rng.permutation(rank))
            case 3:
                y = g.reshape(x, rng.permutation([1, part, elements // part]).tolist())
            case 4:
                y = g.add("SUB", [x, alike[rng.integers(len(alike))]], attrs.AddOptions())
            case 5:
                y = g.add("REDUCE_MAX", [x, g.constant([axis])], attrs.ReducerOptions(True))
            case 6:
                y = g.concatenate([x, g.add("NEG", [x])], axis - rank)
            case 7:
                y = g.add("REVERSE_V2", [x, g.constant([axis])])
            case _:
                y = g.add("SOFTMAX", [x], attrs.SoftmaxOptions())
        values.append(y)
    folded(g, values[-1], values[-2], values[5])
