import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from npuc import registry
from npuc.target import bundled_targets
from support.commands import NPUC, npuc
from support.settings import BOARD_INI


def test_targets_lists_every_bundled_target():
    listed = [line.split()[0] for line in npuc("targets").out.splitlines()[1:]]
    assert listed == list(bundled_targets())


def test_a_resolved_target_echoes_sizes_in_bytes():
    Path("board.yaml").write_text("extends: ethos-u55-128\nmemories: {sram: {size: 256KB}}")
    assert "size: 262144" in npuc("targets", "board.yaml").out


def test_an_imported_vela_ini_is_a_target_file():
    Path("vela.ini").write_text(BOARD_INI)
    imported = npuc("targets", "ethos-u55-64", "--vela-ini", "vela.ini", "--system-config", "Fast")
    Path("board.yaml").write_text(imported.out)
    assert json.loads(npuc("targets", "board.yaml", "--json").out)["clock"] == 400_000_000


each_format = pytest.mark.parametrize("flags", [[], ["--json"]], ids=["yaml", "json"])


def name_a_board(name):
    Path("board.yaml").write_text(yaml.safe_dump({"extends": "ethos-u55-128", "name": name}))


@each_format
def test_a_name_is_printed_as_typed(flags):
    name_a_board("Gerät 基板 🙂")
    out = npuc("targets", "board.yaml", *flags).out
    assert "Gerät 基板 🙂" in out and yaml.safe_load(out)["name"] == "Gerät 基板 🙂"


@each_format
def test_a_name_that_would_steer_the_terminal_is_escaped(flags):
    name_a_board("a\u202eb")
    out = npuc("targets", "board.yaml", *flags).out
    assert out.isascii() and yaml.safe_load(out)["name"] == "a\u202eb"


@each_format
def test_an_output_that_is_not_utf8_gets_escapes_that_load_as_the_name(flags):
    name_a_board("Gerät 基板")
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    out = subprocess.check_output([*NPUC, "targets", "board.yaml", *flags], env=env)
    assert out.isascii() and yaml.safe_load(out)["name"] == "Gerät 基板"


def test_an_imported_vela_ini_is_named_as_typed():
    Path("基板.ini").write_text(BOARD_INI)
    imported = npuc("targets", "ethos-u55-64", "--vela-ini", "基板.ini", "--system-config", "Fast")
    assert imported.out.startswith("# Imported from '基板.ini'")


def test_plugins_shows_hooks_and_why_one_failed_to_load():
    Path("board.yaml").write_text("extends: reference-cpu\nbackends: [antique]")
    with registry.using(antique=SimpleNamespace(NPUC_API=0)):
        status, out, _ = npuc("plugins")
        err = npuc("targets", "board.yaml").err
    assert status == 0
    assert "npuc_annotate" in out.split("ethosu")[1]
    assert "failed to load: it was written for plugin API 0" in out.split("antique")[1]
    assert "board.yaml:2: the plugin 'antique' failed to load" in err
