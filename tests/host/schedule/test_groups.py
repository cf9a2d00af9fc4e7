from hypothesis import given
from hypothesis import strategies as st

from npuc.schedule import Access, Stage, form_groups, group_violations, interleave, lean_order

ROWS = 12


def stage(output, *inputs, window=1, whole=False, after=()):
    """Tensor 0 is the input, and stage n writes tensor n + 1."""
    shape = (0, ROWS, 0) if whole else (1, window, -(window // 2))
    reads = tuple(Access(tensor, 0, ROWS, *shape) for tensor in inputs)
    return Stage(f"s{output - 1}", ROWS, reads, Access(output, 0, ROWS), after=after)


RESIDUAL = [stage(1, 0), stage(2, 1, window=3), stage(3, 2), stage(4, 1, 3)]


def test_what_lies_between_a_producer_and_its_consumer_joins_them():
    assert form_groups(RESIDUAL, {0: 3}) == [(0, 1, 2, 3)]
    assert form_groups(RESIDUAL, {1: 2}) == [(0,), (1, 2), (3,)]


def test_a_consumer_that_needs_all_of_its_input_stays_out():
    stages = [stage(1, 0), stage(2, 1), stage(3, 2, whole=True)]
    assert form_groups(stages, {0: 1, 1: 2}) == [(0, 1), (2,)]


def test_an_extra_link_orders_groups_and_keeps_its_ends_apart():
    stages = [stage(1, 0), stage(2, 0), stage(3, 1, after=(1,))]
    assert form_groups(stages, {0: 2}) == [(1,), (0, 2)]
    assert form_groups(stages, {1: 2}) == [(0,), (1,), (2,)]


def test_the_check_rejects_each_kind_of_bad_grouping():
    pooled = [stage(1, 0), stage(2, 1, whole=True)]
    linked = [stage(1, 0), stage(2, 1, after=(0,))]
    for stages, groups, words in [
        (RESIDUAL, [(0, 1), (1, 2, 3)], "s1 is in 2 groups"),
        (RESIDUAL, [(0, 1, 2)], "s3 is in 0 groups"),
        (RESIDUAL, [(0, 3), (1, 2)], "s3 runs before s2"),
        (RESIDUAL, [(1, 0), (2, 3)], "s1 runs before s0"),
        ([stage(1, 0), stage(2, 0)], [(0, 1)], "nothing in its group consumes s0"),
        (pooled, [(0, 1)], "s0 cannot feed s1"),
        (linked, [(0, 1)], "s0 must finish before s1"),
    ]:
        assert words in "\n".join(group_violations(stages, groups))


@st.composite
def graphs(draw):
    stages = []
    for output in range(1, draw(st.integers(2, 9))):
        inputs = draw(st.lists(st.integers(0, output - 1), min_size=1, max_size=2))
        links = draw(st.lists(st.integers(0, output - 2), max_size=1)) if output > 4 else []
        window, whole = draw(st.sampled_from([1, 3, 5])), draw(st.integers(0, 7)) == 0
        stages.append(stage(output, *inputs, window=window, whole=whole, after=tuple(links)))
    wishes = [(a.tensor - 1, n) for n, s in enumerate(stages) for a in s.reads if a.tensor]
    return stages, {producer: consumer for producer, consumer in wishes if draw(st.booleans())}


@given(graphs(), st.data())
def test_any_wishes_give_valid_groups_whose_stripes_read_only_finished_rows(graph, data):
    stages, compute_at = graph
    groups = form_groups(stages, compute_at)
    assert group_violations(stages, groups) == []
    written = {0: list(range(ROWS))}
    for group in groups:
        heights = {index: data.draw(st.integers(1, ROWS)) for index in group}
        for index, first, last in interleave(stages, group, heights, data.draw(st.booleans())):
            assert last - first <= heights[index]
            for access in stages[index].reads:
                assert set(range(*access.rows(first, last))) <= set(written[access.tensor])
            written.setdefault(index + 1, []).extend(range(first, last))
    assert [sorted(rows) for rows in written.values()] == [list(range(ROWS))] * (len(stages) + 1)


def test_a_producer_runs_only_a_halo_ahead():
    stages = [stage(1, 0), stage(2, 1, window=3)]
    stripes = interleave(stages, (0, 1), {0: 4, 1: 4})
    assert stripes[:5] == [(0, 0, 4), (0, 4, 5), (1, 0, 4), (0, 5, 9), (1, 4, 8)]


def test_a_recomputed_stage_makes_each_stripes_halo_again():
    stages = [stage(1, 0), stage(2, 1), stage(3, 2, window=3)]
    stripes = interleave(stages, (0, 1, 2), {0: 8, 1: 1, 2: 2}, recomputed={1})
    assert stripes[:5] == [(0, 0, 7), (1, 0, 3), (2, 0, 2), (1, 1, 5), (2, 2, 4)]


def test_a_branch_is_finished_before_another_large_tensor_is_made():
    stages = [stage(1, 0), stage(2, 0), stage(3, 1), stage(4, 2), stage(5, 3, 4)]
    assert lean_order(stages, [1, 100, 100, 1, 1, 1], kept={5}) == [0, 2, 1, 3, 4]
    assert lean_order(RESIDUAL, [1] * 5, kept={4}) == [0, 1, 2, 3]
