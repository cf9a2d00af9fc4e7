import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from npuc.memory.checker import violations
from npuc.memory.footprints import peak
from npuc.memory.planner import plan
from npuc.memory.problem import Buffer, Plan, Span, whole


def buffer(name, size_bytes, start, end, **fields):
    return Buffer(name, size_bytes, "sram", whole(size_bytes, start, end), **fields)


@st.composite
def buffer_sets(draw):
    buffers = []
    for index in range(draw(st.integers(1, 12))):
        size_bytes = draw(st.integers(1, 200))
        spans = []
        for _ in range(draw(st.integers(0, 3))):
            start, low = draw(st.integers(0, 10)), draw(st.integers(0, size_bytes - 1))
            end, high = start + draw(st.integers(1, 5)), draw(st.integers(low + 1, size_bytes))
            spans.append(Span(start, end, low, high))
        made = Buffer(
            f"b{index}",
            size_bytes,
            draw(st.sampled_from(["sram", "dram"])),
            tuple(spans),
            alignment=draw(st.sampled_from([1, 16, 64])),
            hint=draw(st.none() | st.integers(0, 20).map(lambda n: 16 * n)),
        )
        if buffers and draw(st.integers(0, 4)) == 0:
            base = draw(st.integers(0, index - 1))
            made = made._replace(within=(base, 64), memory=buffers[base].memory)
        buffers.append(made)
    return buffers


@settings(derandomize=True, max_examples=150, deadline=None)
@given(buffer_sets())
def test_live_buffers_never_share_bytes(buffers):
    answer = plan(buffers)
    assert violations(buffers, answer) == []
    assert answer.sizes.get("sram", 0) >= peak(buffers, "sram")[1]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(buffer_sets(), st.randoms())
def test_the_checker_agrees_with_comparing_every_pair(buffers, chance):
    buffers = [b._replace(within=None, alignment=1, memory="sram") for b in buffers]
    offsets = tuple(chance.randrange(1200) for _ in buffers)
    collides = any(
        s.start < t.end and t.start < s.end and x + s.low < y + t.high and y + t.low < x + s.high
        for (a, x), (b, y) in itertools.combinations(zip(buffers, offsets, strict=True), 2)
        for s in a.spans
        for t in b.spans
    )
    assert bool(violations(buffers, Plan(offsets, {"sram": 1400}))) == collides


def test_a_chain_needs_only_its_largest_two_neighbours():
    sizes = [480, 160, 320, 640, 320, 480, 496, 160, 800]
    buffers = [buffer(f"t{n}", size, n, n + 2) for n, size in enumerate(sizes)]
    assert plan(buffers).sizes == {"sram": 480 + 496}


def test_an_output_grows_into_the_rows_that_its_input_gives_up():
    rows, row = 10, 64
    shrinking = tuple(Span(n, n + 1, n * row, rows * row) for n in range(rows))
    growing = tuple(Span(n, n + 1, 0, (n + 1) * row) for n in range(rows))
    buffers = [Buffer("in", 640, "sram", shrinking), Buffer("out", 640, "sram", growing)]
    assert plan(buffers) == Plan((row, 0), {"sram": 11 * row})


def test_sound_hints_are_kept_and_colliding_ones_are_not():
    buffers = [buffer("a", 32, 0, 2, hint=32), buffer("b", 32, 1, 3, hint=0)]
    assert plan(buffers).offsets == (32, 0)
    buffers[1] = buffers[1]._replace(hint=32)
    assert violations(buffers, plan(buffers)) == []


def test_thousands_alive_at_once_still_reuse_freed_bytes():
    buffers = [buffer(f"t{n}", 16 + 16 * (n % 3), n, n + 600) for n in range(1800)]
    buffers.append(buffer("aligned", 10, 700, 900, alignment=256))
    answer = plan(buffers)
    assert violations(buffers, answer) == []
    assert answer.sizes["sram"] < 1.05 * peak(buffers, "sram")[1]


def test_the_checker_names_each_kind_of_fault():
    buffers = [buffer("a", 32, 0, 2), buffer("b", 32, 1, 3), buffer("v", 16, 0, 1, within=(0, 16))]
    assert violations(buffers, Plan((0, 32, 16), {"sram": 64})) == []
    for offsets, words in [
        ((0, 16, 16), "'a' and 'b' share bytes"),
        ((0, 33, 16), "not aligned"),
        ((0, 48, 16), "outside sram"),
        ((0, 32, 0), "not 16 bytes into 'a'"),
        ((0, 32), "2 offsets for 3 buffers"),
    ]:
        assert words in " ".join(violations(buffers, Plan(offsets, {"sram": 64})))
