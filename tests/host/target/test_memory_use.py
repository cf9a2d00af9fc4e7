import json
from pathlib import Path

import pytest

from npuc.target import bundled_targets, describe, load_target

pytestmark = pytest.mark.filterwarnings("error")

OSPI = "extends: ethos-u55-128\nmemories:\n  ospi: {bytes_per_cycle: 0.5}\n"


@pytest.mark.parametrize("name", ["ethos-u65-256", "ethos-u65-512", "ethos-u85-256"])
@pytest.mark.parametrize(
    ("lines", "size_bytes"),
    [
        ("", 384 * 1024),
        ("memories: {sram: {read_latency: 8}}", 384 * 1024),
        ("memory_mode: {arena: dram, constants: dram, cache: sram}", 384 * 1024),
        ("memories: {sram: {size: 1MiB}}", 1 << 20),
        ("memories: {sram: {size: null}}", None),
        ("default_cache_size: 96KiB", 96 * 1024),
        ("memory_mode: shared-sram", None),
        ("memory_mode: sram-only", None),
        ("memory_mode: {arena: sram, constants: dram}", None),
    ],
)
def test_the_default_size_is_for_a_cache_that_states_none(load, name, lines, size_bytes):
    assert load(f"extends: {name}\n{lines}").memories["sram"].size_bytes == size_bytes


def test_a_memory_that_nothing_uses_is_a_warning_with_its_line(load):
    with pytest.warns(UserWarning, match=r"\.yaml:3: nothing uses the memory 'ospi'") as caught:
        assert "ospi" in load(OSPI).memories
    assert len(caught) == 1


def test_a_limit_on_a_memory_that_the_mode_leaves_out_is_a_warning(load):
    with pytest.warns(UserWarning, match="nothing uses the memory 'flash'"):
        load("extends: ethos-u55-128-sram-only\nmemories: {flash: {size: 1MiB}}")


def test_an_extended_file_of_the_users_is_checked_too(load):
    Path("base.yaml").write_text(OSPI)
    with pytest.warns(UserWarning, match=r"base\.yaml:3: nothing uses"):
        load("extends: base.yaml")


@pytest.mark.parametrize(
    "use", ["memory_mode: {arena: sram, constants: ospi}", "placement: [{op: ADD, memory: ospi}]"]
)
def test_a_memory_in_use_gets_no_warning(load, use):
    assert "ospi" in load(OSPI + use).memories


def test_bundled_targets_and_their_reports_get_no_warning():
    for name in bundled_targets():
        target = load_target(name)
        Path("model.report.json").write_text(json.dumps({"target": describe(target)}))
        assert load_target("model.report.json").memories == target.memories
