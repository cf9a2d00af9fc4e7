import json
import os
import subprocess
import sys

import pytest

import npuc
from npuc import registry
from npuc.backend import Backend, Emitter
from npuc.hookspecs import hookimpl
from support.backends import Accelerator
from support.builder import Net


def plugin(api=1, **hooks):
    members = {name: staticmethod(hookimpl(hook)) for name, hook in hooks.items()}
    return type("Plugin", (), members | ({"NPUC_API": api} if api else {}))()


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
