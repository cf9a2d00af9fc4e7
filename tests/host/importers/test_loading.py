"""A format that a plugin brings: `TOY ` and the width of a TANH, which may be in a file beside."""

from dataclasses import replace
from pathlib import Path

import pytest

import npuc
from npuc import registry
from npuc.backend import Importer
from npuc.ir.analyses import all_values
from npuc.registry.calling import ContractError
from support import commands
from support.backends import plugin
from support.builder import Net


def read(file):
    width = file.data.removeprefix(b"TOY ").decode("latin-1")
    if width == "beside":
        width = file.path.with_suffix(".width").read_text()
    elif width == "open":
        width = str(file.input_shapes["x"][1])
        file.warn("its width was open")
    if not width.isdecimal():
        raise npuc.InputError(f"{file.name} has no width")
    net = Net()
    module = net.module(net.tanh(net.input((1, 1), name="x")))
    for value in all_values(module.main):
        value.source, value.type = None, replace(value.type, shape=(1, int(width)))
    module.main.ops[0].sources = ()
    return module


TOY = Importer("toy", (".toy",), read, lambda data: data.startswith(b"TOY "))


def importing(*importers):
    return registry.using(toy=plugin(npuc_importers=lambda: importers))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_command_takes_the_format():
    Path("net.toy").write_text("TOY beside")
    Path("net.width").write_text("8")
    with importing(TOY):
        for line in (
            "compile net.toy -t ethos-u55-128 --emit tflite,c,html",
            "verify net.toy build/net_npuc.tflite",
            "run net.toy",
            "inspect net.toy -t ethos-u55-128",
            "sweep net.toy -t ethos-u55-128 --sram 1KiB",
        ):
            assert commands.npuc(*line.split()).status == 0, line
        report = npuc.compile(b"TOY 4", "ethos-u55-128").report
    assert [operator["backend"] for operator in report["operators"]] == ["ethosu"]


def test_shapes_reach_the_importer_and_its_warnings_the_user():
    with importing(TOY), pytest.warns(UserWarning, match="model: its width was open"):
        compilation = npuc.compile(b"TOY open", "reference-cpu", input_shapes={"x": (1, 6)})
        assert npuc.verify(b"TOY open", compilation).passed
    assert compilation.module.main.params[0].shape == (1, 6)


def test_content_counts_before_the_suffix():
    Path("toy.tflite").write_text("TOY 3")
    net = Net()
    net.save(Path("flat.toy"), net.tanh(net.input((1, 5))))
    with importing(TOY):
        widths = [npuc.load(name).main.params[0].shape[1] for name in ("toy.tflite", "flat.toy")]
    assert widths == [3, 5]


def test_a_format_without_a_signature_goes_by_its_suffix():
    Path("net.TOY").write_text("7")
    with importing(TOY._replace(recognizes=None)):
        assert npuc.load("net.TOY").name == "net"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x81" * 20, "net.toy has no width"),
        (b"version https://git-lfs.github.com/spec/v1", "net.toy is a Git LFS pointer"),
        (b"TOY 999999999999", "over the limit"),
    ],
)
def test_a_bad_file_gets_the_most_telling_message(content, message):
    Path("net.toy").write_bytes(content)
    with importing(TOY), pytest.raises(npuc.InputError, match=message):
        npuc.load("net.toy")


def test_an_importer_that_gives_no_module_is_at_fault():
    broken = TOY._replace(read=lambda file: None)
    with importing(broken), pytest.raises(ContractError, match="importer toy gave no Module"):
        npuc.run(b"TOY 4")
