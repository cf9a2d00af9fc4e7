"""The probe passes on the simulator, and fails where the simulator misreads a setting."""

import os
import re
import subprocess
import threading
import zlib
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import npuc
from npuc.cli.app import execute
from npuc_ethosu.arch import ACCELERATORS, architecture
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.arch.settings import Setting, settings_of
from npuc_ethosu.probe import cases
from npuc_ethosu.probe.bench import noise
from npuc_ethosu.simulator import SimulationError, run_payload
from support import firmware, misreadings
from support.builder import Net

HERE = Path(__file__).parent
BOARDS = ("ethos-u65-256", "ethos-u85-256")  # between them, they have every setting


def build(folder, target, platform=firmware.HOST):
    assert execute(["probe", "-t", target, "-o", str(folder)]) == 0
    firmware.need(*platform.runner[:1])
    flags = [*firmware.STRICT, "-DNPUC_PROBE_RUNS=2", f"-I{HERE}", *platform.linking]
    sources = ["npuc_probe.c", HERE / "board.c"]
    firmware.run(*platform.compiler, *flags, *sources, "-o", "firmware", cwd=folder)
    for pipe in "jobs", "results":
        os.mkfifo(folder / pipe)
    return folder


def serve(folder, npu):
    with open(folder / "jobs", "rb") as jobs, open(folder / "results", "wb", 0) as results:

        def receive():
            data = jobs.read(int.from_bytes(jobs.read(4), "little"))
            return np.frombuffer(data, np.uint8).copy()

        while (payload := receive()).size:
            constants, arena, status = receive(), receive(), b"\0"
            try:
                npu(payload.tobytes(), [constants, arena, arena[:0]])
            except SimulationError:
                status = b"\1"
            results.write(arena.tobytes() + status)


def run(folder, platform=firmware.HOST, npu=run_payload):
    """What the firmware prints, and the tests that it says have failed."""
    threading.Thread(target=serve, args=(folder, npu), daemon=True).start()
    done = subprocess.run(
        [*platform.runner, "./firmware"],
        cwd=folder,
        env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    failed = re.findall(r"^# (\S+): FAILED", done.stdout, re.M)
    assert (bool(done.returncode), done.stderr) == (bool(failed), "")
    return done.stdout, failed


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    return {name: build(tmp_path_factory.mktemp(name), name) for name in BOARDS}


def passes(test):
    arena = noise(test.arena_bytes + 1024)  # with room for a stray access
    run_payload(test.payload, [np.frombuffer(test.constants or bytes(16), np.uint8), arena])
    return zlib.crc32(arena[: test.arena_bytes]) == test.checksum


@pytest.mark.parametrize("name", ACCELERATORS)
def test_each_test_passes_and_has_its_own_setting_alone(name):
    npu = architecture(name)
    tests = cases.tests(npu)
    found = [list(npu.read_stream(parse_payload(t.payload).stream).settings()) for t in tests]
    assert found == [[], *([setting] for setting in settings_of(name))]
    assert [test.name for test in tests if not passes(test)] == []


@pytest.mark.parametrize(
    "name",
    [
        *BOARDS,
        *(pytest.param(n, marks=pytest.mark.long) for n in ACCELERATORS if n not in BOARDS),
    ],
)
def test_each_misreading_fails_its_test(name):
    _, *tests = cases.tests(architecture(name))
    missed = []
    for test in tests:
        for way, misread in misreadings.MISREADINGS[test.name].items():
            with misread():
                missed += [(test.name, way)] * passes(test)
    assert missed == []


@pytest.mark.parametrize("name", BOARDS)
def test_a_race_within_the_rules_fails_nothing(name):
    tests = cases.tests(architecture(name))
    with misreadings.racing(islice), misreadings.late(2, lambda running: running[1:]):
        assert all(map(passes, tests))


@pytest.mark.parametrize("setting", Setting, ids=lambda setting: setting.key)
def test_the_program_leaves_out_a_setting_that_fails(boards, setting):
    name = next(name for name in BOARDS if setting in settings_of(name))
    with next(iter(misreadings.MISREADINGS[setting.key].values()))():
        printed, failed = run(boards[name])
    assert failed == [setting.key]
    others = ", ".join(each.key for each in settings_of(name) if each is not setting)
    assert f"conservative: true, allow: [{others}]}}\n" in printed


@pytest.mark.parametrize("name", BOARDS)
def test_what_it_prints_is_part_of_a_target(boards, name, tmp_path):
    printed, failed = run(boards[name])
    assert failed == []
    (tmp_path / "board.yaml").write_text(f"extends: {name}\n{printed}")
    net = Net()
    model = net.module(net.softmax(net.input((1, 10))))
    report = npuc.compile(model, tmp_path / "board.yaml").report
    assert [backend["name"] for backend in report["target"]["backends"]] == [
        "ethosu",
        "reference_cpu",
    ]
    assert ("natural-mul", True) in [(s["name"], s["allowed"]) for s in report["unconfirmed"]]


def refuse(payload, regions):
    raise SimulationError("another accelerator")


@pytest.mark.parametrize(
    ("npu", "reason"), [(refuse, "an error from the driver"), (lambda *_: None, "wrong results")]
)
def test_a_board_that_runs_nothing_gets_no_lines(boards, npu, reason):
    printed, failed = run(boards[BOARDS[0]], npu=npu)
    assert failed == ["control"]
    assert reason in printed
    assert "allow" not in printed


@pytest.mark.firmware
def test_on_a_cortex_m(tmp_path):
    folder = build(tmp_path, "ethos-u55-128", firmware.HELIUM)
    assert run(folder, firmware.HELIUM)[1] == []
    with misreadings.MISREADINGS["natural-mul"]["double in MUL"]():
        assert run(folder, firmware.HELIUM)[1] == ["natural-mul"]


def test_bad_input(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert execute(["probe", "-t", "reference-cpu", "-o", str(tmp_path)]) == 2
    assert execute(["probe", "-t", "ethos-u55-128", "-o", str(tmp_path / "file" / "in")]) == 2
    first, second = capsys.readouterr().err.splitlines()
    assert "has no Ethos-U" in first
    assert "cannot write" in second
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
