"""The hooks by which a plugin extends the host, each used by a small plugin."""

import json
from pathlib import Path

import click
import pytest

import npuc
from npuc import registry
from npuc.backend import CallingConvention, Subcommand, TargetImporter
from npuc.hookspecs import hookimpl
from npuc.inspection import inspect
from npuc.registry.calling import ContractError
from npuc.target import bundled_targets, load_target
from npuc.target.importing import Setting, read_settings, target_text
from support import commands
from support.backends import Accelerator, installed, plugin
from support.builder import Net


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tanh():
    net = Net()
    return net.module(net.tanh(net.input((1, 4))))


def test_a_plugin_for_api_1_loads_in_a_later_version(monkeypatch):
    monkeypatch.setattr("npuc.registry.plugin.API_VERSION", 3)
    with registry.using(old=plugin(api=1), new=plugin(api=3), future=plugin(api=4)):
        *_, old, new, future = registry.plugins()
    assert old.error is None and new.error is None
    assert "written for plugin API 4, and this npuc has 3" in future.error


def test_a_backend_adds_dumps_and_the_hosts_keep_their_names():
    class Dumping(Accelerator):
        @hookimpl
        def npuc_annotate(self, function, context):
            if context.dump:
                context.dump("a/b c", lambda: "text")
            return super().npuc_annotate(function)

    dumps = {}
    with installed(Dumping("npu", "TANH")) as board:
        npuc.compile(tanh(), board)
        npuc.compile(tanh(), board, dump_ir=dumps.__setitem__)
    names = ["00-import", "01-bind-shapes", "01.001-npu-a_b_c", "02-partition", "03-pack-io"]
    assert list(dumps) == sorted(dumps) == [f"{name}.ir" for name in names]
    assert dumps["01.001-npu-a_b_c.ir"] == "text"


class Bare(Accelerator):
    """It has no constants."""

    @hookimpl
    def npuc_codegen(self, region, candidate, offsets, constants):
        return super().npuc_codegen(region, candidate, offsets, type(constants)())


def test_a_backend_chooses_its_operands():
    convention = CallingConvention(("cache", "arena", "payload"), "AddMine", 4096, ("model",))
    with installed(Bare("npu", "TANH", (64,), convention=convention), mode="dedicated-sram") as t:
        compilation = npuc.compile(tanh(), t)
        Path("out.tflite").write_bytes(compilation.tflite)
        assert inspect("out.tflite", t)["cache_bytes"] == 64
        files = compilation.files("tflm")
    (region,) = compilation.regions
    *leading, argument = region.call.inputs
    assert [value.name for value in leading] == ["npu_scratch_fast", "npu_scratch", region.name]
    assert region.inputs == (argument,)
    (resolver,) = (name for name in files if name.endswith("resolver.h"))
    assert b"AddMine" in files[resolver] and "model_model_" in resolver
    assert compilation.report["summary"]["tflm_arena_bytes"] > 4096


@pytest.mark.parametrize("lacking", ["payload", "constants", "arena"])
def test_a_backend_may_not_use_what_it_has_no_operand_for(lacking):
    operands = tuple(name for name in ("payload", "constants", "arena") if name != lacking)
    npu = Accelerator("npu", "TANH", convention=CallingConvention(operands))
    with installed(npu) as board, pytest.raises(ContractError, match=f"uses the {lacking}"):
        npuc.compile(tanh(), board)


@pytest.mark.parametrize("operands", [("arena", "arena"), ("weights",), ("cache",)])
def test_a_convention_that_cannot_be_met_is_refused_on_loading(operands):
    with registry.using(npu=Accelerator("npu", "", convention=CallingConvention(operands))):
        assert "has the operand" in registry.plugins()[-1].error


def test_missing_executors_for_tables_are_named(monkeypatch):
    assert set(registry.backends()["ethosu"].evaluates) <= registry.executors().keys()
    monkeypatch.setattr(registry, "executors", dict)
    with pytest.warns(UserWarning, match="ethosu needs host executors to compile TANH"):
        assert not npuc.compile(tanh(), "ethos-u55-128").regions


def test_a_plugin_adds_a_command():
    @click.command()
    @click.argument("word")
    def echo(word):
        if word == "bad":
            raise npuc.InputError("not that")
        click.echo(word)

    with registry.using(echo=plugin(npuc_commands=lambda: [Subcommand("echo", lambda: echo)])):
        assert commands.npuc("echo", "good") == (0, "good\n", "")
        assert commands.npuc("echo", "bad") == (2, "", "npuc: error: not that\n")
        assert "commands  echo" in commands.npuc("plugins").out
    assert commands.npuc("echo", "good").status == 2


def convert(path, name, values):
    clock = Setting(read_settings(path).strip(), "clock", f"{path}:1").frequency_hz()
    return target_text({"extends": values["--base"] or name, "clock": clock}, "Converted.")


CLOCK_IMPORTER = TargetImporter("--clock-file", "Tick", "", convert, {"--base": ""}, (".tick",))


def test_a_plugin_adds_a_target_importer():
    Path("board.tick").write_text("80MHz\n")
    arguments = "targets", "reference-cpu", "--clock-file", "board.tick"
    with registry.using(tick=plugin(npuc_target_importers=lambda: [CLOCK_IMPORTER])):
        Path("board.yaml").write_text(commands.npuc(*arguments).out)
        assert "unknown target 'nothing'" in commands.npuc(*arguments, "--base", "nothing").err
        assert "--base needs --clock-file" in commands.npuc("targets", "--base", "x").err
        assert "only one of" in commands.npuc(*arguments, "--vela-ini", "vela.ini").err
        assert "is for Tick; convert it" in commands.npuc("targets", "board.tick").err
    assert json.loads(commands.npuc("targets", "board.yaml", "--json").out)["clock"] == 80_000_000


@pytest.mark.parametrize("flag", ["--vela-ini", "--json", "--base", "-x"])
def test_a_target_importer_needs_a_flag_of_its_own(flag):
    importer = CLOCK_IMPORTER._replace(flag=flag)
    with registry.using(tick=plugin(npuc_target_importers=lambda: [importer])):
        assert flag in registry.plugins()[-1].error


def test_an_unknown_target_names_a_plugin_that_failed_to_load():
    failure = pytest.raises(npuc.InputError, match=r"unknown target 'x'.*'old' failed to load")
    with registry.using(old=plugin(api=0)), failure:
        load_target("x")


def test_every_file_in_configs_is_a_bundled_target():
    assert {path.stem for path in commands.ROOT.glob("configs/*")} <= bundled_targets().keys()
