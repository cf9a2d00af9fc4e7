"""A target's `weight_memories`: the C keeps each layer's weights where they save most."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import npuc
from npuc.target import WeightMemory
from npuc.target.loading import parse_target
from npuc.target.writing import target_yaml
from support.builder import Net
from support.commands import npuc as command
from support.compare import assert_same, run_calls, sampled_calls
from support.firmware import HELIUM, HOST, Board, run, write_c
from support.recurrent import lstm

QEMU = pytest.param(HELIUM, marks=pytest.mark.firmware)
BOARD = """
extends: {npu}
memories:
  flash: {{bytes_per_cycle: 0.125, size: {flash}}}
  mram: {{bytes_per_cycle: 1, read_latency: 20, size: 20KiB}}
weight_memories: {listed}
"""
BOTH = "[mram, {memory: sram, size: 8KiB}]"


def board(listed=BOTH, npu="ethos-u55-128", flash="1MiB"):
    text = BOARD.format(npu=npu, listed=listed, flash=flash)
    return parse_target(re.sub("" if "mram" in listed else "  mram.*\n", "", text), Path("b.yaml"))


def layers(net):
    """Two regions, and about 6, 12 and 12 KiB of weights in the largest layers."""
    y = net.conv(net.conv(net.input((1, 32, 64, 3)), 8, stride=2), 8, stride=4)
    y = net.l2_normalize(net.dense(y, 24))
    return net.dense(net.dense(y, 384), 32)


def model():
    net = Net()
    return net.module(layers(net))


@pytest.mark.parametrize("platform", [HOST, QEMU], ids=["host", "qemu"])
@pytest.mark.parametrize(
    ("npu", "options"),
    [
        ("ethos-u55-128", {}),
        ("ethos-u85-256-shared-sram", {"stream_input": True, "optimize": "size"}),
    ],
)
def test_weights_in_three_memories_give_exact_c(tmp_path, npu, options, platform):
    module = model()
    compilation = npuc.compile(module, board(npu=npu), **options)
    c = compilation.report["c"]
    assert 0 < c["weights"]["sram"] <= 8 << 10
    assert 0 < c["weights"]["mram"] <= 20 << 10
    assert c["sram_bytes"] == c["arena_bytes"] + c["weights"]["sram"]
    assert c["cycles"] < compilation.cycles
    calls = sampled_calls(module, 2)
    with Board(tmp_path, [compilation], platform) as firmware:
        assert_same([firmware.invoke(inputs) for inputs in calls], run_calls(module, calls))
        assert firmware.self_test() == 0


def test_each_memory_has_its_section_and_port(tmp_path):
    compilation = npuc.compile(model(), board())
    folder = write_c(tmp_path, compilation)
    macros = [f'-DNPUC_WEIGHTS_{name.upper()}_SECTION=".{name}"' for name in ("mram", "sram")]
    run("gcc", *macros, "-c", "model.c", cwd=folder)
    sections = dict(re.findall(r"^\.(\w+) +(\d+)", run("size", "-A", "model.o", cwd=folder), re.M))
    for name, size_bytes in compilation.for_c.weight_bytes.items():
        assert size_bytes <= int(sections[name]) < size_bytes + 32
    header = (folder / "model.h").read_text()
    assert re.findall(r"REGIONCFG_([34]) (\d)", header) == [("3", "3"), ("4", "1")]
    assert "REGIONCFG_3" not in (folder / "tflm/model_tflm.h").read_text()


def test_the_room_goes_to_the_weights_that_are_read_most():
    """Both layers have as many weights, and the first reads its own again for every block."""
    net = Net()
    y = net.max_pool(net.conv(net.input((1, 48, 48, 32)), 32), 16, stride=16)
    module = net.module(net.conv(y, 32))
    target = board("[{memory: sram, size: 12KiB}]")
    npu = target.backends[0]
    in_place = npu._replace(options=replace(npu.options, prefetch=False))
    target = replace(target, backends=(in_place, *target.backends[1:]))
    (region,) = npuc.compile(module, target).for_c.regions
    moved = {c.sources[0].position for c in region.artifact.commands() if "input0+" in c.text}
    assert moved == {0}


def test_the_tflite_and_its_state_are_as_without_the_key():
    net = Net()
    module = net.module(lstm(net, net.input((1, 3, 24)), 32))
    usual, both = (npuc.compile(module, board(listed)) for listed in ("[]", "[sram]"))
    assert (both.tflite, both.cycles) == (usual.tflite, usual.cycles)
    assert both.for_c.weight_bytes["sram"]
    assert npuc.verify(module, both, samples=2)


def test_a_slower_memory_stays_empty():
    target = board()
    slow = replace(target.memories["mram"], bytes_per_cycle=0.01)
    c = npuc.compile(model(), replace(target, memories={**target.memories, "mram": slow})).for_c
    assert c.weight_bytes["mram"] == 0 < c.weight_bytes["sram"]


def test_beside_dedicated_sram():
    text = "extends: ethos-u65-256\nweight_memories: [{memory: sram, size: 16KiB}]"
    compilation = npuc.compile(module := model(), parse_target(text, Path("b.yaml")))
    assert 0 < compilation.for_c.weight_bytes["sram"] <= 16 << 10
    assert npuc.verify(module, compilation, samples=1)


def test_weights_leave_the_arena_its_part_of_a_budget():
    compilation = npuc.compile(model(), board("sram"), optimize="size", sram=16000)
    assert compilation.for_c.weight_bytes["sram"]
    assert compilation.for_c.sizes["sram"] <= 16000


def test_a_model_that_fits_only_across_two_memories(tmp_path):
    net = Net()
    path = net.save(tmp_path / "m.tflite", layers(net))
    flash = len(npuc.compile(path, board("[]")).tflite) - 8000
    (tmp_path / "b.yaml").write_text(target_yaml(board("mram", flash=flash)))
    arguments = "compile", path, "-t", tmp_path / "b.yaml", "-o", tmp_path
    assert command(*arguments).status == 1
    done = command(*arguments, "--emit", "tflite,c")
    assert "only the C fits this target: the .tflite needs more Flash" in done.err
    assert json.loads((tmp_path / "m.report.json").read_text())["c"]["memories"]["flash"] <= flash
    with pytest.raises(npuc.JobError, match="does not fit in flash"):
        npuc.compile(path, board("mram", flash=1000))


def test_the_key_is_read_and_written_back():
    target = board("[{memory: MRAM, copied: Yes}, {memory: sram, size: 2K}]  # mram")
    expected = WeightMemory("mram", None, True), WeightMemory("sram", 2048, True)
    assert target.weight_memories == expected
    assert parse_target(target_yaml(target), Path("b.yaml")) == target


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("[flash]", "holds the constants already"),
        ("[sram, sram]", "listed twice"),
        ("[psram]", "unknown memory"),
        ("[{size: 1K}]", "missing"),
    ],
)
def test_a_bad_list_is_refused(listed, message):
    with pytest.raises(npuc.InputError, match=message):
        board(listed)
