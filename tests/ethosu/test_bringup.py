"""The bring-up firmware on a board with a broken layer, and the command that reads its log."""

import json
import re

import pytest

import npuc
from support.builder import Net
from support.commands import npuc as command
from support.firmware import HELIUM, HOST, Board, npu_that_skips
from support.recurrent import lstm

ERROR_ACCELERATOR, ERROR_MISMATCH = 2, 4
# The counter starts near its end, and goes up by 1,000 at each reading.
PROGRAM = """
static void print(const char *line) { fputs(line, stdout); }
static uint32_t cycles(void) { static uint32_t count = 0xFFFFF000u; return count += 1000; }
int program(void *memory) { return model_bringup(memory, print, cycles); }
"""
QEMU = pytest.param(HELIUM, marks=pytest.mark.firmware)


def cascaded(target="ethos-u55-128"):
    net = Net()
    y = net.conv(net.depthwise(net.conv(net.input((1, 16, 12, 3)), 40)), 4)
    y = net.dense(net.l2_normalize(y), 3)
    return npuc.compile(net.module(y), target, optimize="size")


def kernels(compilation):
    """The payload and index of each operator's first kernel operation."""
    found = {}
    for region in compilation.regions:
        for index, each in enumerate(region.artifact.commands()):
            if each.fields["operation"] != "dma":
                found.setdefault(each.sources[0], (region.artifact.payload, index))
    return found


def read(tmp_path, data, *options):
    (tmp_path / "board.log").write_bytes(data)
    return command("bringup", tmp_path / "board.log", *options)


@pytest.mark.parametrize("platform", [HOST, QEMU], ids=["host", "qemu"])
@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
def test_the_broken_layer_is_named(tmp_path, platform, target):
    compilation = cascaded(target)
    with Board(tmp_path, [compilation], platform, program=PROGRAM) as board:
        status, log = board.run_program()
        assert status == 0
        assert sorted(re.findall(r"> ok .* at=#(\d)", log)) == list("01234")
        for source, site in kernels(compilation).items():
            board.npu = npu_that_skips(*site)
            status, log = board.run_program()
            done = read(tmp_path, log.encode())
            assert (status, done.status) == (ERROR_MISMATCH, 1)
            assert f"first wrong result is that of #{source.position} {source.kind}" in done.err


def test_a_wrong_cpu_operator_and_a_failing_driver_are_named(tmp_path):
    def skip_the_kernel(folder):
        source = folder / "model.c"
        source.write_text(re.sub(r"(/\* L2_NORM.*\n)", r"\1    if (0)\n    ", source.read_text()))

    with Board(tmp_path, [cascaded()], edit=skip_the_kernel, program=PROGRAM) as board:
        assert re.search(r"> wrong .* at=#3 L2_NORM", board.run_program()[1])
        status, log = board.run_program(npu_status=-1)
    assert status == ERROR_ACCELERATOR
    assert "reported an error at driver" in read(tmp_path, log.encode()).err


def test_state_is_checked_in_a_second_call(tmp_path):
    net = Net()
    compilation = npuc.compile(net.module(lstm(net, net.input((1, 1, 7)), 6)), "ethos-u55-128")

    def forget(folder):
        source = folder / "model.c"
        source.write_text(re.sub(r"MOVE\(state_\d.*", "", source.read_text()))

    with Board(tmp_path, [compilation], edit=forget, program=PROGRAM) as board:
        assert re.search(r"> ok .*LSTM.*\n.*> wrong .*LSTM", board.run_program()[1])


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    compilation = cascaded()
    with Board(tmp_path_factory.mktemp("board"), [compilation], program=PROGRAM) as board:
        return compilation, board.run_program()[1]


def test_cycles_stand_beside_the_reports_estimates(tmp_path, passed):
    compilation, log = passed
    done = read(tmp_path, log.encode(), "--json", "--counter-clock", "250MHz")
    rows = {row["operator"].split()[0]: row for row in json.loads(done.out)["rows"]}
    for op in compilation.report["operators"]:
        assert rows[f"#{op['position']}"]["estimate"] == op["cycles"]
    # Every timing takes 1,000 ticks, so a cut stream takes no longer than an idle one.
    assert [rows[key]["cycles"] for key in ("driver", "#0", "#3", "the")] == [4000, 0, 2000, 2000]
    assert "the self-test passed" in read(tmp_path, log.encode()).out


SAVED = {
    "CRLF": lambda log: log.replace("\n", "\r\n").encode(),
    "CR": lambda log: log.replace("\n", "\r").encode(),
    "UTF-16": lambda log: log.encode("utf-16"),
    "stamped": lambda log: re.sub(r"(?m)^", "[12:00:01.250] <inf> app: ", log).encode(),
    "coloured": lambda log: re.sub(r"(ok)", "\x1b[1;32m\\1\x1b[0m", log).encode(),
    "wrapped": lambda log: re.sub(r"(.{37}) ?", "\\1\r\n", log).encode(),
    "after a reset": lambda log: log[:200].encode() + b"\xff\x00\xfeboot * v1\n" + log.encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_log_reads_the_same_however_a_terminal_saved_it(tmp_path, passed, how):
    clean, saved = (read(tmp_path, data) for data in (passed[1].encode(), SAVED[how](passed[1])))
    assert (saved.status, saved.err) == (0, "")
    assert "".join(saved.out.split()) == "".join(clean.out.split())


def test_a_log_that_is_damaged_cut_short_or_foreign(tmp_path, passed):
    log = passed[1].encode()
    dropped = read(tmp_path, log.replace(b"cycles=1000", b"cycles=100", 1))
    assert dropped.status == 0 and "1 damaged line" in dropped.err and " 100 " not in dropped.out
    short = read(tmp_path, b"".join(log.splitlines(keepends=True)[:2]))
    assert short.status == 1 and "the log stops after #" in short.err
    # An old pass must not stand for a later run whose start was lost.
    for data in (b"", b"hello\n", log + log[20:]):
        assert read(tmp_path, data).status == 2
    assert read(tmp_path, log, "--counter-clock", "fast").status == 2
