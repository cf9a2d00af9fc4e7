"""Does what the README, the docs and `--help` tell a reader to do."""

import re
import shlex
import shutil
from pathlib import Path

import click
import numpy as np
import onnx
import pytest
from PIL import Image

from npuc import registry
from npuc.cli.app import npuc as group
from npuc.driver.compiler import compile
from npuc.target import load_target
from npuc.tflite import read_model
from support import onnx_models
from support.commands import ROOT, demo_model, npuc
from support.drop_in import npuc_vela
from support.settings import BOARD_INI, BOARD_YAML

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```|^( {4}[^\n]*)", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def models():
    source = demo_model()
    layer = onnx_models.quantized(onnx_models.model("y = Conv(x, w)", w=(8, 4, 3, 3)))
    return source, compile(read_model(source, "model"), "ethos-u55-128").tflite, layer


@pytest.fixture
def readers_files(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("build").mkdir()
    Path("model.tflite").write_bytes(models[0])
    Path("build/model_npuc.tflite").write_bytes(models[1])
    onnx.save(models[2], "model.onnx")
    shutil.copy(ROOT / "tests/exported/unet.tosa", "model.tosa")
    Path("board.yaml").write_text(BOARD_YAML)
    Path("vela.ini").write_text(BOARD_INI)
    np.savez("in.npz", input_0=np.ones((1, 64, 64, 3), np.int8))
    np.savez("test.npz", input_0=np.ones((2, 64, 64, 3), np.int8), labels=[0, 1])
    np.save("image.npy", np.ones((1, 64, 64, 3), np.float32))
    Path("photos/0").mkdir(parents=True)
    Image.new("RGB", (80, 70)).save("photos/0/black.png")


def follow_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.split()[:1] == ["make"]:
            assert f"\n{line.split()[1]}:" in (ROOT / "Makefile").read_text(), line
        if line.split()[:1] == ["npuc-vela"]:
            assert npuc_vela(*shlex.split(line, comments=True)[1:]).status == 0, line
        if line.split()[:1] == ["npuc"]:
            command, _, output = line.partition(" > ")
            status, out, err = npuc(*shlex.split(command, comments=True)[1:])
            assert status == 0, f"{line}\n{out}{err}"
            if output:
                Path(output.split()[0]).write_text(out)


@each_page
def test_the_commands_on_a_page_work(page, readers_files):
    for language, text, indented in CODE_BLOCK.findall(page.read_text()):
        if re.search(r"^ *pip install .*examples/", text or indented, re.M):
            break  # The rest needs that plugin, and is for `make test-install`.
        if language in ("sh", "bash") or indented:
            follow_shell(text or indented)
        elif language == "python" and re.search(
            r"^(import npuc$|from npuc.inspection)", text, re.M
        ):
            exec(text, {})
        elif language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", text)):
            Path(named[1]).write_text(text)
            load_target(named[1])


def test_the_examples_in_help_work(readers_files):
    for command in [[], *([name] for name in group.commands)]:
        examples = re.search(r"Examples?:\n(.*?)\n(\n|\Z)", npuc(*command, "--help").out, re.S)
        follow_shell(examples[1])


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", CODE_BLOCK.sub("", page.read_text()))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_the_paths_and_make_targets_that_a_page_names_exist(page):
    text, makefile = page.read_text(), (ROOT / "Makefile").read_text()
    paths = re.findall(
        r"(?:`|python )((?:benchmarks|examples|npuc|plugins|tests)/[\w/.-]*\w)", text
    )
    assert [path for path in paths if not (ROOT / path).exists()] == []
    assert [
        goal for goal in re.findall(r"`make ([\w-]+)", text) if f"\n{goal}:" not in makefile
    ] == []


def test_the_table_of_commands_is_whole():
    table = (ROOT / "docs" / "cli.md").read_text().partition("\n## ")[0]
    assert set(re.findall(r"\[`(\w+)`\]\(#", table)) == {*group.commands, *registry.commands()}


def test_contributing_names_every_make_target():
    goals = re.findall(r"^((?:test|bench)[\w-]*):", (ROOT / "Makefile").read_text(), re.M)
    page = (ROOT / "CONTRIBUTING.md").read_text()
    assert [goal for goal in goals if f"`make {goal}`" not in page] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


def _params(command):
    """With those that plugins add, but without `--help`."""
    return command.get_params(click.Context(command, help_option_names=["-h"]))[:-1]


def test_every_option_is_documented():
    manual = (ROOT / "docs" / "cli.md").read_text()
    parameters = [p for command in [group, *group.commands.values()] for p in _params(command)]
    options = {name for p in parameters for name in p.opts if name.startswith("--")}
    assert {option for option in options if option not in manual} == set()
