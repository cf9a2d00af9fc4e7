"""The self-test on a board whose NPU leaves an operation undone."""

import re

import numpy as np
import pytest

import npuc
from npuc.emit.c.self_test import self_test
from support.builder import Net
from support.commands import npuc as command
from support.firmware import HOST, Board, npu_that_skips
from support.recurrent import lstm, svdf
from support.shared import each

ERROR_MISMATCH = 4
DETAILS = """
int program(void *memory) {
    npuc_mismatch m;
    const int status = model_self_test_details(memory, &m);
    printf("%s|%d|%d|%d|%d|%d", m.layer ? m.layer : "", m.expected_crc != m.actual_crc, m.output,
           (int)m.element, (int)m.expected, (int)m.actual);
    return status;
}
"""


def saturated(net):
    """Whatever goes wrong inside, the one output byte stays at its limit."""
    y = net.conv(net.conv(net.input((1, 6, 6, 3)), 8), 20)
    return net.dense(y, 1, scale=1e-6, activation="RELU")


def wiped_out(net):
    """The middle layer's result is constant, and the last layer overwrites the first one's."""
    y = net.dense(net.dense(net.input((1, 8)), 64), 4, scale=1e3)
    return net.dense(y, 128)


def stateful(net):
    return svdf(net, net.reshape(lstm(net, net.input((1, 2, 7)), 6), (1, 12)), 5)


def sites(compilation):
    regions = (region.artifact for region in compilation.in_one_arena.regions)
    return [(each.payload, index) for each in regions for index in range(len(each.commands()))]


def caught(board, trials):
    assert board.self_test() == 0
    count = 0
    for site in trials:
        board.npu = npu_that_skips(*site)
        count += board.self_test() != 0
    return count


@pytest.mark.parametrize(
    ("build", "target"),
    [(wiped_out, "ethos-u55-128"), (saturated, "ethos-u85-256"), (stateful, "ethos-u55-128")],
)
def test_a_board_catches_what_the_header_states(tmp_path, build, target):
    net = Net()
    compilation = npuc.compile(net.module(build(net)), target)
    trials = sites(compilation)
    with Board(tmp_path, [compilation]) as board:
        count = caught(board, trials)
    header = (tmp_path / "0/c/model.h").read_text()
    stated = re.findall(r"define MODEL_SELF_TEST_FAULTS_\w+ (\d+)", header)
    assert list(map(int, stated)) == [len(trials), count]
    assert count >= 0.95 * len(trials)
    assert build is not wiped_out or self_test(compilation).calls[-1].stop


def test_a_fault_in_a_loops_counter_does_not_hold_up_the_compile():
    def condition(inner, count, _):
        return inner.op("LESS", [count, 3], inner.tensor((1,), "bool"))

    def body(inner, count, value):
        y = inner.dense(value, 8, scale=value.scale, zero_point=value.zero_point)
        return inner.op("ADD", [count, inner.constant([1])]), y

    net = Net()
    loop = net.while_loop([net.constant([0]), net.input((1, 8))], condition, body)
    compilation = npuc.compile(net.module(loop[1]), "ethos-u85-256")
    assert any(each.op.kind == "ADD" and each.region for each in compilation.placements)
    coverage = self_test(compilation).coverage
    assert coverage.tried == coverage.operations and coverage.caught > coverage.tried / 2


def test_a_mismatch_gives_the_layer_the_element_and_both_values(tmp_path):
    net = Net()
    compilation = npuc.compile(net.module(net.dense(net.input((1, 8)), 9)), "ethos-u55-128")
    offset = compilation.module.offsets[compilation.module.main.results[0]]
    right = int(self_test(compilation).calls[0].outputs[0][0, 5])
    with Board(tmp_path, [compilation], program=DETAILS) as board:
        assert board.run_program() == (0, "|0|-1|0|0|0")
        sound = board.npu

        def flips_a_bit(payload, regions):
            sound(payload, regions)
            regions[1][offset + 5] ^= 1

        board.npu = flips_a_bit
        status, text = board.run_program()
    assert status == ERROR_MISMATCH
    assert re.fullmatch(rf"#0 FULLY_CONNECTED.*\|1\|0\|5\|{right}\|{right ^ 1}", text)


def test_bytes_that_the_hardware_may_leave_otherwise_are_not_compared(tmp_path, monkeypatch):
    from npuc_ethosu.simulator.memory import Memory

    net = Net()
    y = net.conv(net.conv(net.conv(net.input((1, 8, 8, 3)), 32), 40, 1), 40, 1)
    compilation = npuc.compile(net.module(net.max_pool(y, 8)), "ethos-u55-128")
    store, padded = Memory.store, []

    def store_whole_bricks(memory, feature_map, values):
        for lattice in feature_map.lattices() if feature_map.brick_stride else ():
            padded.append(lattice.counts[-1] < 16)
            memory.view(lattice._replace(counts=(*lattice.counts[:-1], 16)))[...] = 0x5A
        store(memory, feature_map, values)

    with Board(tmp_path, [compilation]) as board:
        monkeypatch.setattr(Memory, "store", store_whole_bricks)
        assert board.self_test() == 0 and any(padded)


def test_the_compile_states_the_share_and_warns_where_it_is_blind(tmp_path):
    net = Net()
    other = net.subgraph("other")
    other.returns(other.dense(other.input((1, 4)), 3)).signature("second")
    net.returns(net.max_pool(net.input((1, 4, 4, 2)))).signature("first")
    (tmp_path / "two.tflite").write_bytes(net.tflite())
    with pytest.warns(UserWarning, match=r"blind to part of #1\.0 FULLY_CONNECTED"):
        done = command(
            "compile", tmp_path / "two.tflite", "-t", "ethos-u55-128", "-o", tmp_path, "--emit", "c"
        )
    assert re.search(r"Self-test +catches 1 of \d skipped", done.out)


@pytest.mark.corpus
@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("path", each("models/*.tflite"))
def test_a_skipped_operation_fails_the_self_test_of_a_real_model(tmp_path, path, target, request):
    if (path.stem, target) == ("synthetic_transformer", "ethos-u85-256"):
        reason = "18 of 20: it misses a MUL of SOFTMAX and a table's load, which it did not sample"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    if path.stat().st_size > 1 << 20:
        pytest.skip("each trial of a model above 1 MB takes seconds")
    compilation = npuc.compile(path, target)
    every = sites(compilation)
    trials = [every[i] for i in np.random.default_rng(1).permutation(len(every))[:20]]
    with Board(tmp_path, [compilation], HOST._replace(compiler=["gcc", "-O1"])) as board:
        count = caught(board, trials)
    print(f"{path.stem} on {target}: caught {count} of {len(trials)}")
    assert count >= 0.95 * len(trials)
