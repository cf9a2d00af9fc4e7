import json
from pathlib import Path
from types import SimpleNamespace

from npuc import registry
from npuc.target import bundled_targets
from support.commands import npuc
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


def test_plugins_shows_hooks_and_why_one_failed_to_load():
    Path("board.yaml").write_text("extends: reference-cpu\nbackends: [antique]")
    with registry.using(antique=SimpleNamespace(NPUC_API=0)):
        status, out, _ = npuc("plugins")
        err = npuc("targets", "board.yaml").err
    assert status == 0
    assert "npuc_annotate" in out.split("ethosu")[1]
    assert "failed to load: it was written for plugin API 0" in out.split("antique")[1]
    assert "board.yaml:2: the plugin 'antique' failed to load" in err
