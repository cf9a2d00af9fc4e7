import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import npuc as package
from npuc.sweep import round_sizes, sweep
from support.commands import npuc


def test_each_point_is_what_compile_gives_and_a_small_budget_is_a_row():
    options = ["-t", "ethos-u55-32,ethos-u55-256", "--sram", "64KiB,100", "--json"]
    status, out, _ = npuc("sweep", "model.tflite", *options)
    assert status == 0
    assert out == Path("build/model.sweep.json").read_text()
    for target in json.loads(out)["targets"]:
        small, large = target["points"]
        assert (small["budget_bytes"], small["fits"], small["cycles"]) == (100, False, None)
        summary = package.compile("model.tflite", target["name"], sram=65536).report["summary"]
        assert (large["cycles"], large["sram_bytes"]) == (summary["cycles"], summary["sram_bytes"])
    plot = ElementTree.parse("build/model.sweep.svg")
    assert len(plot.findall("{*}circle")) == 2


def test_by_default_it_takes_each_accelerator():
    names = [target["name"] for target in sweep("mixed.tflite", budgets=[1 << 20])["targets"]]
    assert names[:6] == [
        *(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)),
        *(f"ethos-u65-{macs}-shared-sram" for macs in (256, 512)),
    ]


def test_by_default_budgets_run_from_the_least_to_none():
    least, *between, fastest = sweep("model.tflite", ["ethos-u55-128"])["targets"][0]["points"]
    assert (least["optimize"], fastest["budget_bytes"]) == ("size", None)
    assert fastest["cycles"] <= least["cycles"]
    assert all(least["sram_bytes"] <= p["sram_bytes"] <= p["budget_bytes"] for p in between)


def test_a_deadline_picks_out_the_chips_that_meet_it():
    targets = ["ethos-u55-32", "ethos-u55-256"]
    found = sweep("model.tflite", targets, [65536])["targets"]
    slow, fast = (target["points"][0]["milliseconds"] for target in found)
    options = ["-t", ",".join(targets), "--sram", "64K", "--deadline", (slow + fast) / 2]
    verdicts = npuc("sweep", "model.tflite", *options).out.split("To run in")[1].splitlines()
    assert "too slow" in verdicts[1]
    assert "of SRAM will do, with --sram 65536" in verdicts[2]


def test_a_sweep_in_which_nothing_fits_fails():
    assert npuc("sweep", "model.tflite", "-t", "ethos-u55-32", "--sram", "100").status == 1


@pytest.mark.parametrize(
    ("low", "high", "kib"),
    [(20_000, 74_480, [32, 48, 64]), (4096, 6144, [5]), (5000, 5000, []), (5000, 0, [])],
)
def test_budgets_are_round_and_strictly_between(low, high, kib):
    assert [size // 1024 for size in round_sizes(low, high)] == kib


def test_a_budget_that_is_too_small_comes_with_the_least_that_would_do():
    least = package.compile("model.tflite", "ethos-u55-32", optimize="size").report["summary"]
    out = npuc("sweep", "model.tflite", "-t", "ethos-u55-32", "--sram", "1K,1M").out
    assert f"needs at least {least['sram_bytes']:,} bytes" in out


def test_a_target_with_no_npu_is_not_said_to_meet_a_deadline():
    out = npuc("sweep", "model.tflite", "-t", "reference-cpu", "--deadline", "1").out
    assert "0.000" not in out
    assert "unknown" in out.split("To run in")[1]


def test_with_dedicated_sram_the_least_is_none():
    (target,) = sweep("model.tflite", ["ethos-u65-256"])["targets"]
    assert target["least_sram_bytes"] == target["points"][0]["sram_bytes"] == 0


@pytest.mark.parametrize(("text", "status"), [("5ms", 0), (".5", 0), ("nan", 2), ("0", 2)])
def test_a_deadline_is_a_positive_time(text, status):
    assert npuc("sweep", "mixed.tflite", "-t", "ethos-u55-32", "--deadline", text).status == status
