import errno
import os
import resource
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from npuc.errors import InputError, JobError
from npuc.outputs import write_files
from support.commands import NPUC

OLD = {Path("out/a"): b"old a", Path("out/b"): b"old b"}
NEW = {Path("out/a"): b"new a", Path("out/sub/c"): b"new c", Path("out/b"): b"new b"}


@pytest.fixture(autouse=True)
def _earlier_outputs(_in_a_scratch_folder):
    write_files(OLD)


def tree():
    return {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


def fail_on_last_write(monkeypatch, error):
    write_bytes = Path.write_bytes

    def failing(path, data):
        write_bytes(path, data)
        if data == b"new b":
            raise error

    monkeypatch.setattr(Path, "write_bytes", failing)


def test_files_are_replaced_and_get_ordinary_permissions():
    write_files(NEW)
    assert tree() == NEW | {Path("out/sub"): False}
    assert Path("out/a").stat().st_mode == Path("model.tflite").stat().st_mode


@pytest.mark.parametrize(
    ("error", "reported"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), JobError),
        (OSError(errno.EROFS, "Read-only file system"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failure_part_way_leaves_no_trace(monkeypatch, error, reported):
    fail_on_last_write(monkeypatch, error)
    with pytest.raises(reported):
        write_files(NEW)
    assert tree() == OLD


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM])
def stop_signal(request):
    previous = signal.signal(request.param, signal.default_int_handler)
    yield request.param
    signal.signal(request.param, previous)


def test_a_signal_between_two_renames_waits_for_the_last(monkeypatch, stop_signal):
    replace = Path.replace

    def interrupted(path, final):
        replace(path, final)
        signal.raise_signal(stop_signal)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_files(NEW)
    assert tree() == NEW | {Path("out/sub"): False}


def test_a_folder_in_the_way_spoils_nothing():
    Path("out/sub/c").mkdir(parents=True)
    before = tree()
    with pytest.raises(InputError, match="cannot write out/sub/c"):
        write_files(NEW)
    assert tree() == before


def test_an_input_is_protected_under_any_name():
    os.link("out/b", "same")
    with pytest.raises(InputError, match="is an input"):
        write_files(NEW, inputs=[Path("same")])
    assert tree() == OLD


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_files({Path("pipe"): b"data"})
        assert reader.read() == b"data"
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


def test_a_compile_that_runs_out_of_space_says_so():
    done = subprocess.run(
        [*NPUC, "compile", "model.tflite", "-t", "ethos-u55-128", "-o", "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stderr == "npuc: error: cannot write out/model_npuc.tflite: File too large\n"
    assert tree() == OLD
