from graphlib import CycleError
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from npuc.partition.grouping import contract, group, topological
from npuc.partition.naming import RegionNames
from npuc.schedule.order import Task, lean_task_order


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


def tasks_of(edges):
    """Each task writes the tensor of its own number, and reads those of its predecessors."""
    return [Task(before, [node], sorted(before)) for node, before in enumerate(edges)]


def test_a_large_tensor_is_made_just_before_it_is_needed():
    assert lean_task_order(tasks_of([[], [], [1], [0, 2]]), [1000, 900, 10, 1], {3}) == [1, 2, 0, 3]


def test_a_large_tensor_is_used_up_before_another_is_made():
    tasks = tasks_of([[], [], [0], [1], [2, 3]])
    assert lean_task_order(tasks, [1000, 1000, 10, 10, 1], {4}) == [0, 2, 1, 3, 4]


def test_tasks_need_not_be_given_in_an_order_that_runs():
    assert lean_task_order(tasks_of([[2], [], [1]]), [1, 1, 1], {0}) == [1, 2, 0]


@given(graphs([None]))
def test_the_models_own_order_stays_where_nothing_is_gained(graph):
    edges, _ = graph
    assert lean_task_order(tasks_of(edges), [0] * len(edges), ()) == list(range(len(edges)))


def test_region_names_are_distinct_and_valid_in_c():
    names = RegionNames("3d model-v2")
    given = [names.next("my-npu", function) for function in ("a/b", "a.b", "", "__é*/")]
    assert given == [
        "model_3d_model_v2_my_npu_a_b_0",
        "model_3d_model_v2_my_npu_a_b_1",
        "model_3d_model_v2_my_npu_main_0",
        "model_3d_model_v2_my_npu_main_1",
    ]
