"""What each release wrote must keep opening. Add a folder for a release, and never edit one."""

import json
from pathlib import Path

import pytest

import npuc
from npuc.inspection import inspect
from npuc.target import describe, load_target

RELEASES = sorted((Path(__file__).parents[1] / "stored").glob("*.*.*/"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def stored_report(release):
    return json.loads((release / "model.report.json").read_text())


def keys(data, path=""):
    if isinstance(data, list):
        return {key for item in data for key in keys(item, path)}
    if isinstance(data, dict):
        return {key for name, item in data.items() for key in keys(item, f"{path}/{name}")}
    return {path}


def test_its_compiled_model_verifies_and_measures_the_same(release):
    assert npuc.verify(release / "model.tflite", release / "model_npuc.tflite").passed
    facts, summary = inspect(release / "model_npuc.tflite"), stored_report(release)["summary"]
    for key in ("arena_bytes", "flash_bytes", "cpu_operators"):
        assert facts[key] == summary[key]


def test_its_target_means_the_same_and_loads_from_its_report(release, tmp_path):
    stored = stored_report(release)["target"]
    (tmp_path / "again.json").write_text(json.dumps(stored))
    for path in (release / "board.yaml", tmp_path / "again.json"):
        target = describe(load_target(path))
        for key in ("clock", "memories", "memory_mode", "placement"):
            assert target[key] == stored[key]


def test_no_key_of_its_report_is_gone(release):
    report = npuc.compile(release / "model.tflite", release / "board.yaml").report
    assert keys(stored_report(release)) - keys(report) == set()
