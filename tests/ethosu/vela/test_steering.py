"""Flags that change the compiled file, or describe it: alignment, the U85's, the debug database."""

import csv
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import npuc
from npuc.inspection import inspect
from npuc.target.writing import target_yaml
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.simulator.driver import listing
from support.builder import Net
from support.drop_in import U55, npuc_vela, write_cnn
from support.recurrent import svdf

COMPILED = Path("output/model_vela.tflite")
U85 = "--accelerator-config=ethos-u85-256", "--memory-mode=Sram_Only"


def compiled(*flags):
    status, _, err = npuc_vela("model.tflite", *flags)
    assert status == 0, err
    assert npuc.verify("model.tflite", COMPILED, samples=1).passed
    return npuc.load(COMPILED)


def write_branches():
    """Several small inputs and outputs, with a CPU operator between two regions."""
    net = Net()
    a, b, c = (net.input((1, 5, 5, 3)) for _ in range(3))
    y = net.conv(net.add(a, b), 3)
    z = net.mul(net.max_pool(y, 1), c)
    net.save(Path("model.tflite"), net.dense(z, 7), y, net.conv(z, 2))


def write_chainable():
    """With one pixel, the weights' decoder sets the pace."""
    net = Net()
    x = net.input((1, 1, 1, 256))
    y = net.conv(x, 256, 1)
    net.save(Path("model.tflite"), net.mul(net.add(y, x), x))


@pytest.mark.parametrize("flags", [U55, (*U55, "--optimise=Size"), (*U55, "--sram=3000"), U85])
@pytest.mark.parametrize("flag", ["--cpu-tensor-alignment=128", "--allocation-alignment=128"])
def test_each_tensor_has_aligned_bytes_to_itself(flag, flags):
    write_branches()
    module = compiled(*flags, flag, "--ignore-ops=MAX_POOL_2D")
    assert len(module.offsets) > 7
    assert {offset % 128 for offset in module.offsets.values()} == {0}
    for values in module.main.params, module.main.results:
        for a, b in combinations(sorted(values, key=module.offsets.get), 2):
            assert module.offsets[a] + a.type.size_bytes <= module.offsets[b]


def test_aligned_state_is_still_left_to_the_interpreter(load):
    net = Net()
    module = net.module(svdf(net, svdf(net, net.input((1, 7)), 5), 3))
    target = load("extends: ethos-u55-128\ntensor_alignment: 64")
    compilation = npuc.compile(module, target)
    assert compilation.report["tflm"]["planned_state_bytes"] == 0
    assert {offset % 64 for offset in compilation.module.offsets.values()} == {0}
    assert npuc.verify(module, compilation).passed
    assert load(target_yaml(target)).tensor_alignment == 64


@pytest.mark.parametrize("value", ["8", "48", "1MiB", "wide", "[32]"])
def test_a_target_refuses_another_alignment(refusal, value):
    assert "tensor_alignment" in refusal(f"extends: ethos-u55-128\ntensor_alignment: {value}")


def test_state_in_the_plan_is_a_warning():
    net = Net()
    net.save(Path("model.tflite"), svdf(net, net.input((1, 7)), 5))
    words = "no other model may share that arena"
    assert words in npuc_vela("model.tflite", "--accelerator-config=ethos-u65-256").err
    assert words not in npuc_vela("model.tflite", *U55).err


@pytest.mark.parametrize(
    ("flag", "word"), [("--disable-chaining", "chain"), ("--disable-fwd", "fast")]
)
def test_a_u85_does_without_chains_or_the_fast_decoder(flag, word):
    def commands(*flags):
        return "\n".join(listing(compiled(*U85, *flags).main.ops[0].input(0).data.tobytes()))

    write_chainable()
    assert word in commands()
    assert word not in commands(flag)


def test_the_settings_that_the_probe_passed_can_be_allowed():
    def used(*flags):
        status, _, err = npuc_vela(write_cnn(), *U55, "--conservative", *flags)
        assert (status, err) == (0, "")
        return [setting["name"] for setting in inspect(COMPILED)["unconfirmed"]]

    assert used() == used("--allow=") == []
    assert used("--allow", "[zero-stride, Overlapping_Pixels]") == ["overlapping-pixels"]
    status, _, err = npuc_vela("model.tflite", "--allow=zero-strides")
    assert (status, err.count("\n")) == (2, 1) and "unknown setting 'zero-strides'" in err


def test_the_bring_up_firmware_comes_from_the_compile_that_is_shipped():
    write_cnn()
    compiled(*U55, "--optimise=Size", "--emit=bringup", "--emit=tflm")
    twin = npuc.compile("model.tflite", "ethos-u55-128", optimize="size")
    assert COMPILED.read_bytes() == twin.tflite
    assert f"MODEL_ARENA_BYTES {twin.arena_bytes}" in Path("output/c/model.h").read_text()
    assert list(Path("output/c/bringup").glob("*.c"))


def debug_tables():
    root = ElementTree.parse("output/model_debug.xml").getroot()
    return {table.get("name"): list(csv.DictReader(table.text.split())) for table in root}


@pytest.mark.parametrize(
    ("write", "flags"),
    [(write_cnn, U55), (write_cnn, (*U55, "--optimise=Size")), (write_chainable, U85)],
)
def test_the_debug_database_leads_from_each_command_to_its_operator(write, flags):
    write()
    payload = compiled(*flags, "--enable-debug-db").main.ops[0].input(0).data.tobytes()
    codes = np.frombuffer(parse_payload(payload).stream, "<u2")
    tables = debug_tables()
    sources = {row["id"]: row for row in tables["source"]}
    origins = {row["id"]: sources[row["source_id"]]["operator"] for row in tables["optimised"]}
    found = {
        (origins.get(row["optimised_id"], "DMA"), codes[int(row["offset"]) // 2])
        for row in tables["queue"]
    }
    expected = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 2, "MAX_POOL_2D": 5}
    expected |= {"ADD": 6, "MUL": 6, "DMA": 16}
    kinds = [op.kind for op in npuc.load("model.tflite").main.ops]
    assert [(row["ext_key"], row["operator"]) for row in sources.values()] == [
        (str(position), kind) for position, kind in enumerate(kinds)
    ]
    assert {(kind, expected[kind]) for kind in kinds} <= found
    assert all(code in (expected[kind], 6) for kind, code in found)  # any may need copies
    assert list(dict.fromkeys(origins.values())) == list(dict.fromkeys(kinds))


def test_an_operators_name_stays_text_in_the_debug_database():
    net = Net()
    y = net.op("CUSTOM:]]><\x01", [net.conv(net.input((1, 4, 6, 2)), 3, (1, 2))])
    net.save(Path("model.tflite"), y)
    assert npuc_vela("model.tflite", *U55, "--enable-debug-db").status == 0
    conv, custom = debug_tables()["source"]
    assert list(conv.values()) == ["1", "CONV_2D", "2", "1", "6", "4", "3", "0"]
    assert custom["operator"] == r"CUSTOM:]]><\x01"
