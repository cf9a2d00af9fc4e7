import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from npuc.inspection import inspect
from npuc.ir.graph import Signature
from npuc.tflite import load, write_model
from support.builder import Net
from support.commands import npuc
from support.stateful import accumulator


@pytest.mark.parametrize("model", ["model", "mixed"])
@pytest.mark.parametrize(
    "target", ["ethos-u55-128", "ethos-u55-64-sram-only", "ethos-u65-256", "reference-cpu"]
)
def test_the_file_alone_gives_the_figures_of_the_report(model, target):
    npuc("compile", f"{model}.tflite", "-t", target)
    summary = json.loads(Path(f"build/{model}.report.json").read_text())["summary"]
    facts = json.loads(npuc("inspect", f"build/{model}_npuc.tflite", "-t", target, "--json").out)
    for key in ("arena_bytes", "flash_bytes", "cpu_operators"):
        assert facts[key] == summary[key], key
    # The tensor that stands for a cache is never empty, even where nothing is cached.
    assert facts["sram_bytes"] == (summary["sram_bytes"] or 16)
    assert (facts["cycles"] or 0) == summary["cycles"]
    assert facts["warnings"] == []


@pytest.mark.parametrize(
    ("accelerator", "system", "mode", "target"),
    [
        ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram", "ethos-u55-128"),
        ("ethos-u65-256", "Ethos_U65_High_End", "Shared_Sram", "ethos-u65-256-shared-sram"),
        ("ethos-u65-256", "Ethos_U65_High_End", "Dedicated_Sram", "ethos-u65-256"),
    ],
)
def test_velas_file_has_the_sram_that_vela_reports(accelerator, system, mode, target):
    options = {"accelerator-config": accelerator, "system-config": system, "memory-mode": mode}
    vela = [Path(sys.executable).with_name("vela"), "model.tflite", "--config=Arm/vela.ini"]
    subprocess.run([*vela, *(f"--{key}={value}" for key, value in options.items())], check=True)
    (summary,) = csv.DictReader(next(Path("output").glob("*.csv")).read_text().splitlines())
    facts = inspect("output/model_vela.tflite")
    assert facts["target"] == target
    assert facts["sram_bytes"] == float(summary["sram_memory_used"]) * 1024
    assert (facts["cache_bytes"] > 0) == (mode == "Dedicated_Sram")


def test_a_source_model_shows_its_tensors_and_the_bytes_alive_at_its_peak():
    out = npuc("inspect", "model.tflite").out
    assert "a source model" in out
    assert "int8 [1,24,24,4]" in out
    assert "3 operators: 2 CONV_2D, 1 FULLY_CONNECTED" in out
    assert inspect("model.tflite")["arena_bytes"] == 24 * 24 * (4 + 32)


def test_a_file_for_another_accelerator_is_pointed_out():
    npuc("compile", "model.tflite", "-t", "ethos-u55-64")
    err = npuc("inspect", "build/model_npuc.tflite", "-t", "ethos-u55-256").err
    assert "warning" in err and "ethos-u55-64" in err and "ethos-u55-256" in err
    assert "ethos-u55-64" in npuc("inspect", "build/model_npuc.tflite", "-t", "reference-cpu").err


def test_listing_disassembles():
    npuc("compile", "model.tflite", "-t", "ethos-u55-128")
    out = npuc("inspect", "build/model_npuc.tflite", "--listing").out
    assert "CONV" in out.split("Region 0")[1]


def test_a_file_too_large_for_the_board_is_pointed_out():
    npuc("compile", "model.tflite", "-t", "ethos-u55-128")
    facts = inspect("build/model_npuc.tflite")

    def warnings(sram, flash):
        sizes = f"memories: {{sram: {{size: {sram}}}, flash: {{size: {flash}}}}}"
        Path("board.yaml").write_text(f"extends: ethos-u55-128\n{sizes}")
        return inspect("build/model_npuc.tflite", "board.yaml")["warnings"]

    assert warnings(facts["arena_bytes"], facts["flash_bytes"]) == []
    sram, flash = warnings(facts["arena_bytes"] - 1, facts["flash_bytes"] - 1)
    assert f"needs {facts['arena_bytes']:,} bytes of SRAM" in sram
    assert f"needs {facts['flash_bytes']:,} bytes of Flash" in flash


def test_a_source_model_with_a_target_shows_what_compile_would_give():
    out = npuc("inspect", "mixed.tflite", "-t", "ethos-u55-64").out
    assert not Path("build").exists()
    npuc("compile", "mixed.tflite", "-t", "ethos-u55-64")
    summary = json.loads(Path("build/mixed.report.json").read_text())["summary"]
    assert inspect("mixed.tflite", "ethos-u55-64")["if_compiled"] == summary
    assert f"{summary['cycles']:,} estimated" in out.split("If compiled for ethos-u55-64")[1]

    Path("tiny.yaml").write_text("extends: ethos-u55-64\nmemories: {sram: {size: 16}}")
    status, _, err = npuc("inspect", "mixed.tflite", "-t", "tiny.yaml")
    assert status == 0
    assert "does not fit in SRAM" in err


def test_each_signature_is_shown_when_there_are_several():
    module = load("model.tflite")
    module.functions.append(load("mixed.tflite").main)
    module.signatures = [Signature(key, n, (("x", 0),), (("y", 0),)) for n, key in enumerate("ab")]
    Path("two.tflite").write_bytes(write_model(module))
    first, second = npuc("inspect", "two.tflite").out.split("Signature 'a'")[1].split("'b'")
    assert "int8 [1,24,24,4]" in first
    assert "int8 [1,8,8,4]" in second


def test_state_counts_as_sram_as_it_does_in_a_budget():
    net = Net()
    net.save(Path("state.tflite"), accumulator(net, net.input((1, 40))))
    npuc("compile", "state.tflite", "-t", "ethos-u55-128")
    summary = json.loads(Path("build/state.report.json").read_text())["summary"]
    facts = json.loads(npuc("inspect", "build/state_npuc.tflite", "--json", "--quiet").out)
    assert (facts["state_bytes"], facts["sram_bytes"]) == (48, summary["sram_bytes"])
