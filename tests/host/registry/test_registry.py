import json
import os
import subprocess
import sys
from dataclasses import make_dataclass
from pathlib import Path

import pytest

import npuc
from npuc import registry
from npuc.backend import Backend, Emitter, Pass
from npuc.sweep import sweep
from npuc.target import bundled_targets
from support import commands
from support.backends import Accelerator, plugin
from support.builder import Net


def with_options(options):
    return plugin(npuc_passes=lambda: [Pass("mine", print, options)])


@pytest.mark.parametrize(
    ("module", "error"),
    [
        (plugin(api=None), "does not set NPUC_API"),
        (plugin(api=0.5), "written for plugin API 0.5, and this npuc has 1"),
        (plugin(npuc_anotate=lambda function: ()), "unknown hook 'npuc_anotate'"),
        (plugin(npuc_annotate=lambda graph: ()), "graph"),
        (plugin(npuc_backend=lambda: Backend("idle")), "lacks the hook npuc_annotate"),
        (plugin(npuc_passes=lambda: 1 / 0), "ZeroDivisionError"),
        (Accelerator("ethosu", ""), "backend ethosu already belongs to the plugin ethosu"),
        (Accelerator("EthosU", ""), "backend ethosu already belongs to the plugin ethosu"),
        (type("Plugin", (), {"NPUC_API": 1, "npuc_passes": list}), "npuc_passes is not marked"),
        (plugin(npuc_annotate=lambda function: ()), "npuc_backend gives no backend"),
        (plugin(npuc_backend=lambda: {"name": "mine"}), "npuc_backend gave a dict for a Backend"),
        (plugin(npuc_targets=lambda: ["mine.yaml"]), "npuc_targets gave a str for a Path"),
        (plugin(npuc_targets=lambda: [Path("absent.yaml")]), "absent.yaml is missing"),
        (
            plugin(npuc_targets=lambda: [bundled_targets()["ethos-u55-128"]]),
            "target ethos-u55-128 already belongs to the plugin ethosu",
        ),
        (with_options(dict), "the options of mine are not a dataclass"),
        (with_options(make_dataclass("Options", [("tools", list[Path])])), "give 'tools' a type"),
        (with_options(make_dataclass("Options", [("depth", "Depth")])), "NameError"),
    ],
)
def test_a_bad_plugin_says_why_and_spoils_only_itself(module, error):
    backends = registry.backends()
    with registry.using(bad=module):
        *others, bad = registry.plugins()
        assert error in bad.error and "\n" not in bad.error
        assert not any(other.error for other in others)
        assert registry.backends() == backends


def test_an_entry_point_that_does_not_import_spoils_only_itself(tmp_path):
    info = tmp_path / "broken-2.5.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 2.5\n")
    (info / "entry_points.txt").write_text("[npuc]\nbroken = no_such_module\n")
    script = """if True:
        import json, npuc.registry
        print(json.dumps({p.name: [p.version, p.error] for p in npuc.registry.plugins()}))
    """
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    found = json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))
    assert found["broken"] == ["2.5", "ModuleNotFoundError: No module named 'no_such_module'"]
    assert found["ethosu"] == found["reference_cpu"] == [npuc.__version__, None]


def test_an_install_without_the_hosts_entry_point_asks_to_be_renewed():
    script = """if True:
        from importlib import metadata
        metadata.entry_points = lambda group: metadata.EntryPoints([])
        from npuc.cli import main
        main()
    """
    done = subprocess.run([sys.executable, "-c", script, "plugins"], capture_output=True, text=True)
    assert "npuc: warning:" in done.stderr and "pip install -e ." in done.stderr


def test_a_plugin_adds_an_emitter():
    net = Net()
    compilation = npuc.compile(net.module(net.softmax(net.input((1, 4)))), "reference-cpu")
    emitter = Emitter("hex", lambda c: {f"{c.name}.hex": c.tflite.hex().encode()})
    with registry.using(hex=plugin(npuc_emitters=lambda: [emitter])):
        assert compilation.files(["hex"])["model.hex"] == compilation.tflite.hex().encode()
    with pytest.raises(npuc.InputError, match="cannot emit 'hex'"):
        compilation.files(["hex"])


def test_importing_npuc_imports_nothing_heavy():
    script = "import sys, npuc; sys.exit(any(m in sys.modules for m in ('numpy', 'pluggy')))"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_executors_that_do_not_import_spoil_only_themselves():
    broken = plugin(npuc_executors=lambda: __import__("no_such_module"))
    with registry.using(broken=broken), pytest.warns(UserWarning, match="broken.*no_such_module"):
        assert "CONV_2D" in registry.executors()
    crashing = plugin(npuc_executors=lambda: 1 / 0)
    with registry.using(crashing=crashing), pytest.warns(UserWarning, match="crashing.*by zero"):
        assert "CONV_2D" in registry.executors()
    exiting = plugin(npuc_executors=lambda: sys.exit("no licence"))
    with registry.using(exiting=exiting), pytest.warns(UserWarning, match="exiting.*no licence"):
        assert "CONV_2D" in registry.executors()
        assert "failed to load: SystemExit: no licence" in commands.npuc("plugins").out


def test_two_plugins_cannot_share_a_name():
    with registry.using(ethosu=plugin()):
        assert "plugin name ethosu already belongs" in registry.plugins()[-1].error


def test_a_plugins_bad_target_is_left_out_of_a_sweep(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: nothing")
    net = Net()
    net.save(tmp_path / "model.tflite", net.tanh(net.input((1, 4))))
    bad = plugin(npuc_targets=lambda: [tmp_path / "mine.yaml"])
    with registry.using(bad=bad), pytest.warns(UserWarning, match="mine is left out"):
        assert len(sweep(tmp_path / "model.tflite", budgets=[1024])["targets"]) >= 6
