import os
import pty
import subprocess
import sys

import pytest

import npuc as package
from support.commands import NPUC, npuc

COMPILE = ["compile", "model.tflite", "-t", "ethos-u55-128"]


def python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def modules_imported_by(*arguments):
    code = "import atexit, sys, npuc.cli; atexit.register(lambda: print(*sys.modules))"
    done = python(f"{code}; npuc.cli.main()", *arguments)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def on_a_terminal(*arguments, **variables):
    terminal, device = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    process = subprocess.Popen([*NPUC, *arguments], stdout=device, stderr=device, env=environment)
    os.close(device)
    shown = b""
    with open(terminal, "rb", buffering=0) as screen:
        try:
            while chunk := screen.read(4096):
                shown += chunk
        except OSError:  # how Linux says that the other end is closed
            pass
    assert process.wait() == 0
    return shown.decode()


def test_version():
    assert npuc("--version") == (0, f"npuc {package.__version__}\n", "")


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "yaml", "msgspec", "pluggy", "jinja2", "flatbuffers"}
    assert modules_imported_by("compile", "--help") & heavy == set()


def test_a_plain_compile_imports_only_what_it_needs():
    unneeded = {"jinja2", "npuc.report.html", "npuc.emit.c", "npuc_ethosu.simulator"}
    assert modules_imported_by(*COMPILE) & unneeded == set()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compil"], "compil"),
        (["compile"], "MODEL"),
        (["compile", "model.tflite"], "--target"),
        ([*COMPILE, "--optimise", "size"], "--optimize"),
        ([*COMPILE, "--accelerator-config", "ethos-u55-64"], "is Vela's option; use -t"),
        ([*COMPILE, "mixed.tflite"], "(mixed.tflite). See"),
        ([*COMPILE, "--emit", ""], "at least one of tflite"),
        ([*COMPILE, "-o", "out.tflite"], "takes a folder"),
        (["run", "model.tflite", "-o", "out.csv"], ".npz or .npy"),
        (["sweep", "model.tflite", "--sram", "32K,40,000"], "40,000 is unclear"),
        ([*COMPILE, "--optimize", "fast"], "'speed', 'size'"),
        ([*COMPILE, "--sram", "plenty"], "--sram: 'plenty' is not a size"),
        ([*COMPILE, "--emit", "tflite,htm"], "did you mean 'html'"),
        ([*COMPILE, "--input-shape", "1,24,24,4"], "NAME=1,96,96,3"),
        ([*COMPILE, "--input-shape", "image=1,0"], "above 0"),
        ([*COMPILE, "-o", "mixed.tflite"], "is a file"),
        (["compile", "model.tflite", "-t", "ethos-u55-129"], "did you mean 'ethos-u55-128'"),
        (["compile", "no\nsuch.tflite", "-t", "ethos-u55-128"], "no\\nsuch.tflite"),
        (["compile", ".", "-t", "ethos-u55-128"], "directory"),
        (["inspect", "none.tflite"], "none.tflite"),
        (["run", "model.tflite", "-i", "none.npz"], "none.npz"),
        (["targets", "--memory-mode", "Shared_Sram"], "--vela-ini"),
        (["sweep", "model.tflite", "--sram", "1K,lots"], "'lots'"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, words):
    status, out, err = npuc(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("npuc: error: ")
    assert words in err
    assert not os.path.exists("build")


@pytest.mark.parametrize("arguments", [["-q", *COMPILE], [*COMPILE, "--quiet"]])
def test_quiet_prints_nothing(arguments):
    assert npuc(*arguments) == (0, "", "")
    assert os.path.exists("build/model_npuc.tflite")


def test_progress_and_colour_are_for_terminals():
    assert "\033" not in "".join(npuc(*COMPILE)[1:])
    shown = on_a_terminal(*COMPILE)
    assert "\r\033[K" in shown
    assert "\033[1m" in shown
    assert "\033[1m" not in on_a_terminal(*COMPILE, NO_COLOR="1")


def test_reasons_are_wrapped_on_a_terminal():
    shown = on_a_terminal("compile", "mixed.tflite", "-t", "ethos-u55-128")
    reasons = shown[shown.index("    Where:") : shown.index("Wrote")].splitlines()
    assert max(map(len, reasons)) <= 80
    assert any(line.startswith(" " * len("    Why:   ")) for line in reasons)


def test_a_bug_says_that_it_is_one():
    done = python("import npuc.cli; npuc.compile = None; npuc.cli.main()", *COMPILE)
    assert done.returncode == 70
    assert "TypeError" in done.stderr
    assert "internal error: this is a bug" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("importing", ["click", "numpy"])
def test_ctrl_c_ends_without_a_traceback(importing):
    press = f"lambda event, what: event == 'import' and what[0] == {importing!r} and interrupt(2)"
    code = (
        "import signal, sys, npuc.cli; from signal import raise_signal as interrupt;"
        f"signal.signal(2, signal.default_int_handler); sys.addaudithook({press}); npuc.cli.main()"
    )
    done = python(code, *COMPILE)
    assert (done.returncode, done.stderr.strip()) == (130, "npuc: error: interrupted")


def test_closed_output_streams_do_no_harm():
    assert subprocess.call([*NPUC, *COMPILE], preexec_fn=lambda: os.closerange(1, 3)) == 0
    assert os.path.exists("build/model_npuc.tflite")


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("compile model.tflite -t ethos-u65-5", "ethos-u65-512"),
        ("compile model.tflite --emit tflite,h", "tflite,html"),
        ("sweep model.tflite -t reference-cpu,ethos-u55-6", "reference-cpu,ethos-u55-64"),
    ],
)
def test_the_shell_completes_targets_and_kinds(typed, first):
    assert "_NPUC_COMPLETE" in npuc("--completion", "zsh").out
    asking = {"_NPUC_COMPLETE": "bash_complete", "COMP_WORDS": f"npuc {typed}", "COMP_CWORD": "4"}
    offered = subprocess.check_output(NPUC, env=os.environ | asking, text=True)
    assert offered.splitlines()[0] == f"plain,{first}"
