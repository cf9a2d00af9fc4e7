from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuc.partition import ordering
from npuc.partition.grouping import CycleError, contract, group, topological
from npuc.partition.naming import RegionNames


@st.composite
def graphs(draw, palette):
    size = draw(st.integers(1, 14))
    edges = [draw(st.sets(st.integers(0, n - 1), max_size=3)) if n else set() for n in range(size)]
    return edges, draw(st.lists(st.sampled_from(palette), min_size=size, max_size=size))


def is_acyclic(edges, groups):
    try:
        topological(contract(edges, groups))
    except CycleError:
        return False
    return True


@settings(max_examples=150)
@given(graphs([None, "a", "b", "c"]))
def test_groups_hold_each_node_once_in_an_order_that_runs(graph):
    edges, colours = graph
    groups = group(edges, colours)
    assert sorted(node for nodes in groups for node in nodes) == list(range(len(edges)))
    assert all(len({colours[node] for node in nodes}) == 1 for nodes in groups)
    assert all(len(nodes) == 1 for nodes in groups if colours[nodes[0]] is None)
    assert all(max(before, default=-1) < n for n, before in enumerate(contract(edges, groups)))


@settings(max_examples=150)
@given(graphs([None, "a", "b", "c"]))
def test_no_two_groups_could_be_one(graph):
    edges, colours = graph
    groups = group(edges, colours)
    for first, second in combinations(groups, 2):
        if colours[first[0]] == colours[second[0]] is not None:
            rest = [nodes for nodes in groups if nodes not in (first, second)]
            assert not is_acyclic(edges, [*rest, first + second])


@settings(max_examples=100)
@given(graphs([None, "a"]))
def test_one_accelerator_gets_as_few_groups_as_the_worst_path_demands(graph):
    edges, colours = graph
    entries = []
    for node, colour in enumerate(colours):
        enters = [entries[n] + (colour == "a" and colours[n] is None) for n in edges[node]]
        entries.append(max([int(colour == "a"), *enters]))
    assert sum(colours[nodes[0]] == "a" for nodes in group(edges, colours)) == max(entries)


def test_a_cycle_is_named():
    with pytest.raises(CycleError) as raised:
        topological([[], [0, 3], [1], [2], [3]])
    assert sorted(raised.value.nodes) == [1, 2, 3]


def test_a_large_tensor_is_made_just_before_it_is_needed():
    edges = [[], [], [1], [0, 2]]
    tensors = [
        ordering.Tensor(1000, 0, [3], False),
        ordering.Tensor(900, 1, [2], False),
        ordering.Tensor(10, 2, [3], False),
    ]
    assert ordering.order(edges, tensors) == [1, 2, 0, 3]


def test_a_large_tensor_is_used_up_before_another_is_made():
    edges = [[], [], [0], [1], [2, 3]]
    tensors = [ordering.Tensor(size, n, [reader], False) for size, n, reader in
               [(1000, 0, 2), (1000, 1, 3), (10, 2, 4), (10, 3, 4)]]  # fmt: skip
    assert ordering.peak_bytes(ordering.order(edges, tensors), tensors)[0] == 1020


@given(graphs([None]))
def test_the_models_own_order_stays_where_nothing_is_gained(graph):
    edges, _ = graph
    assert ordering.order(edges, []) == list(range(len(edges)))


def test_region_names_are_distinct_and_valid_in_c():
    names = RegionNames("3d model-v2")
    given = [names.next("my-npu", function) for function in ("a/b", "a.b", "", "__é*/")]
    assert given == [
        "model_3d_model_v2_my_npu_a_b_0",
        "model_3d_model_v2_my_npu_a_b_1",
        "model_3d_model_v2_my_npu_main_0",
        "model_3d_model_v2_my_npu_main_1",
    ]
