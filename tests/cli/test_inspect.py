import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from npuc.inspection import inspect
from support.commands import npuc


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
