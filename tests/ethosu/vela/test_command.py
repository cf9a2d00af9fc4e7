import argparse
import csv
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from ethosu.vela import vela

import npuc
from npuc.inspection import inspect
from npuc_ethosu.vela import arguments, main
from support.builder import Net
from support.commands import ROOT
from support.drop_in import U55, npuc_vela, summary, write_cnn
from support.settings import BOARD_INI

COMPILED = Path("output/model_vela.tflite")
DEDICATED = "--accelerator-config=ethos-u65-256", "--system-config=Ethos_U65_High_End"
SRAM_ONLY = (*U55, "--memory-mode=Sram_Only")


@pytest.fixture(autouse=True)
def model(in_a_scratch_folder):
    write_cnn()


def compiled(*flags):
    status, _, err = npuc_vela("model.tflite", *flags)
    assert status == 0, err
    return COMPILED.read_bytes()


def sram_bytes(*flags):
    compiled(*flags)
    return float(summary()["sram_memory_used"]) * 1024


@pytest.fixture
def velas_parser(monkeypatch):
    def stop(parser, _):
        raise LookupError(parser)

    with monkeypatch.context() as patch, pytest.raises(LookupError) as caught:
        patch.setattr(argparse.ArgumentParser, "parse_args", stop)
        vela.main([])
    return caught.value.args[0]


def test_every_flag_and_abbreviation_of_velas_means_the_same_flag(velas_parser):
    def flags(parser):
        return {flag: each.nargs == 0 for flag, each in parser._option_string_actions.items()}

    assert flags(arguments._velas_flags("")) == flags(velas_parser)
    further = flags(arguments._further_flags())
    assert not [new for new in further for old in flags(velas_parser) if old.startswith(new)]


def test_abbreviations_and_repeats_are_taken_as_vela_takes_them():
    typed = "--con Arm/vela.ini --acc=ethos-u55-32 --acc ethos-u55-128 --mem Shared_Sram --opt Size"
    found = compiled(*typed.split(), "--sys", "Ethos_U55_High_End_Embedded")
    assert found == compiled(*U55, "--optimise", "Size")
    assert found == npuc.compile("model.tflite", "ethos-u55-128", optimize="size").tflite


def test_flags_that_make_no_difference_are_accepted():
    idle = """--verbose-all --tensor-allocator Greedy --recursion-limit 4000 --timing --disable-fwd
        --block-config-limit=0 --cascading True --cpu-tensor-alignment 16 --cop-format COP1
        --debug-force-regor --max-block-dependency 3 --keep-scale-placement --disable-chaining"""
    assert compiled(*U55, *idle.split()) == compiled(*U55)


@pytest.mark.parametrize(
    "flags",
    [
        "--cop-format COP2",
        "--disable-ifm-reuse",
        "--experimental-softmax-int16-neg-exp-range 5",
        "--force-block-config 2x2x8",
        "--ifm-ofm-overlap False",
        "--separate-io-regions",
        "--separate-persistent-region",
    ],
)
def test_a_flag_that_cannot_be_honoured_is_refused_by_name(flags):
    status, _, err = npuc_vela("model.tflite", *flags.split())
    assert (status, err.count("\n")) == (2, 1)
    assert err.startswith(f"npuc-vela: error: {flags.split()[0]}")
    assert "cannot be honoured" in err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "NETWORK is required"),
        ("absent.tflite", "absent.tflite"),
        ("model.tflite --frobnicate", "unrecognized arguments: --frobnicate"),
        ("model.tflite --accelerator-config ethos-u55-512", "invalid choice"),
        ("model.tflite --arena-cache-size -1", "must be 0 or more"),
        ("model.tflite --cpu-tensor-alignment 48", "must be a power of two from 16"),
        ("model.tflite --sram lots", "'lots' is not a size"),
        ("model.tflite --config Acme/board.ini", "cannot read Acme/board.ini"),
        ("model.tflite --memory-mode Shared_Sarm", "did you mean 'Shared_Sram'"),
        ("model.tflite --ignore-ops ADD;MUL", "not 'ADD;MUL'"),
        ("model.tflite --output-dir model.tflite", "cannot write"),
    ],
)
def test_bad_input_gets_one_line_and_no_files(line, words):
    status, out, err = npuc_vela(*U55, *line.split())
    assert (status, out) == (2, "")
    assert words in err.splitlines()[-1]
    assert not Path("output").exists()


def test_several_files_are_merged_and_inherit_from_each_other():
    Path("Acme").mkdir()
    Path("Acme/board.ini").write_text(
        "[System_Config.Mine]\ninherit=System_Config.Ethos_U55_High_End_Embedded\ncore_clock=4e8\n"
        "[Memory_Mode.Shared_Sram]\narena_cache_size=102400\n"
    )
    compiled(*U55, "--config", "Acme/board.ini", "--system-config=Mine")
    row = summary()
    assert Path("output/model_summary_Mine.csv").is_file()
    assert (row["core_clock"], row["arena_cache_size"]) == ("400000000.0", "100.0")
    assert row["weights_storage_area"] == "Off-chip Flash"


def test_a_section_that_is_not_named_is_velas_default_with_a_warning():
    Path("vela.ini").write_text(BOARD_INI)
    status, _, err = npuc_vela("model.tflite", "--config=vela.ini", "--system-config=Fast")
    assert (status, summary()["memory_mode"]) == (0, "Shared_Sram")
    assert "warning: there is no --memory-mode, so Shared_Sram of Arm/vela.ini is used" in err


@pytest.mark.parametrize("system", [U55, SRAM_ONLY], ids=["shared", "sram-only"])
def test_for_an_arena_in_sram_the_arena_cache_size_is_a_target(system):
    least, fastest = sram_bytes(*system, "--optimise=Size"), sram_bytes(*system)
    middle = int(least + fastest) // 2
    assert least < sram_bytes(*system, f"--arena-cache-size={middle}") <= middle
    status, _, err = npuc_vela("model.tflite", *system, "--arena-cache-size=100")
    assert (status, float(summary()["sram_memory_used"]) * 1024) == (0, least)
    assert f"the smallest arena is {least:.0f} bytes, above the arena cache size of 100" in err


@pytest.mark.parametrize("goal", ["Performance", "Size"])
def test_for_dedicated_sram_the_arena_cache_size_is_a_limit(goal):
    assert sram_bytes(*DEDICATED) > 2000
    assert sram_bytes(*DEDICATED, f"--optimise={goal}", "--arena-cache-size=2000") <= 2000


def test_sram_is_a_hard_limit_whatever_the_arena_cache_size():
    assert sram_bytes(*U55, "--arena-cache-size=2097152", "--sram=12KiB") <= 12 * 1024
    before = COMPILED.read_bytes()
    status, _, err = npuc_vela("model.tflite", *U55, "--arena-cache-size=100", "--sram=200")
    assert (status, COMPILED.read_bytes()) == (1, before)
    assert "does not fit in SRAM" in err


def test_unconfirmed_settings_are_a_warning_until_conservative_is_given():
    net = Net()
    Path("model.tflite").write_bytes(net.tflite(net.conv(net.input((1, 48, 10, 1)), 64, (10, 4))))
    _, _, err = npuc_vela("model.tflite", *U55)
    names = [setting["name"] for setting in inspect(COMPILED)["unconfirmed"]]
    assert names
    assert all(name in err for name in names)
    assert npuc_vela("model.tflite", *U55, "--conservative").err == ""
    assert inspect(COMPILED)["unconfirmed"] == []


@pytest.mark.parametrize(
    ("flag", "option"),
    [
        ("--disable-cascading", "cascades"),
        ("--ifm-streaming=False", "cascades"),
        ("--disable-buffering", "prefetch"),
        ("--max-block-dependency=1", "block_overlap"),
    ],
)
def test_a_switch_turns_the_backends_option_off(load, flag, option):
    goal = "size" if option == "cascades" else "speed"
    flags = (*U55, "--optimise=Size") if goal == "size" else U55
    target = load(f"extends: ethos-u55-128\nbackends: [{{name: ethosu, {option}: false}}]")
    expected = npuc.compile("model.tflite", target, optimize=goal).tflite
    assert compiled(*flags, flag) == expected != compiled(*flags)


def test_ignored_operators_run_on_the_cpu_and_absent_ones_are_a_warning():
    flags = "--ignore-ops=max_pool_2d,ARG_MAX", "--ignore-ops", "FULLY_CONNECTED"
    status, out, err = npuc_vela("model.tflite", *U55, *flags, "--show-cpu-operations")
    assert status == 0
    assert [op.kind for op in npuc.load(COMPILED).main.ops[1:]] == [
        "MAX_POOL_2D",
        "FULLY_CONNECTED",
    ]
    assert "CPU operators = 2 (40.0%)\n   CPU: MAX_POOL_2D = " in out
    assert "--ignore-ops: the model has no ARG_MAX" in err


def test_the_figures_of_one_layer_are_those_counted_by_hand():
    net = Net()
    Path("model.tflite").write_bytes(net.tflite(net.conv(net.input((1, 2, 2, 32)), 16, 1)))
    data, row = compiled(*U55, "--disable-buffering"), summary()
    counted = {
        "nn_macs": 4 * 32 * 16,
        "total_original_weights": 32 * 16,
        "passes_before_fusing": 1,
        "passes_after_fusing": 1,
        "sram_feature_map_read_bytes": 4 * 32,
        "sram_feature_map_write_bytes": 4 * 16,
        "sram_total_bytes": 4 * 48,
        "off_chip_flash_memory_used": len(data) / 1024,
        "off_chip_flash_total_bytes": float(row["total_npu_encoded_weights"]),
        "off_chip_flash_weight_read_bytes": float(row["total_npu_encoded_weights"]) - 16 * 10,
        "dram_total_bytes": 0,
    }
    assert {key: float(row[key]) for key in counted} == counted


def test_the_summary_and_its_layers_agree_with_the_compile():
    compiled(*U55, "--optimise=Size", "--verbose-performance")
    report = npuc.compile("model.tflite", "ethos-u55-128", optimize="size").report["summary"]
    row = summary()
    assert int(row["cycles_total"]) == report["cycles"]
    assert float(row["inference_time"]) * 1000 == pytest.approx(report["milliseconds"])
    assert float(row["sram_memory_used"]) * 1024 == report["sram_bytes"]
    assert int(row["passes_after_fusing"]) < int(row["passes_before_fusing"])
    for column in ("npu", "sram_access", "off_chip_flash_access"):
        assert 0 < int(row[f"cycles_{column}"]) < report["cycles"]
    layers = list(csv.DictReader(Path("output/model_per-layer.csv").read_text().splitlines()))
    assert sum(int(layer["Op Cycles"]) for layer in layers) == report["cycles"]
    assert sum(int(layer["MAC Count"]) for layer in layers) == int(row["nn_macs"])
    assert 0 < max(int(layer["Staging Usage"]) for layer in layers) <= report["sram_bytes"]


def test_a_model_with_nothing_for_the_npu_still_gets_its_files():
    net = Net(dtype="float32")
    Path("model.tflite").write_bytes(net.tflite(net.tanh(net.input((1, 8)))))
    compiled(*U55, "--verbose-all")
    assert (summary()["cycles_total"], summary()["inferences_per_second"]) == ("0", "nan")


def test_a_name_stays_text_and_keeps_its_dots():
    assert npuc_vela(write_cnn("=net,v1.0.tflite"), *U55).status == 0
    assert Path("output/=net,v1.0_vela.tflite").is_file()
    assert summary()["network"] == "'=net,v1.0"


def test_the_listings(capsys):
    assert "Arm/vela.ini" in npuc_vela("--list-config-files").out.replace("\\", "/")
    assert "   Memory_Mode.Shared_Sram\n" in npuc_vela("--list-configs", "Arm/vela.ini").out
    assert npuc_vela("--supported-ops-report").status == 0
    assert "CONV_2D" in Path("SUPPORTED_OPS.md").read_text()
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"5.2.0+npuc.{npuc.__version__}\n"


def test_the_installed_script_compiles_without_importing_velas_compiler():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts["npuc-vela"].split(":")
    code = f"import sys, {module} as m; s = m.{function}(); print(*sys.modules); sys.exit(s)"
    done = subprocess.run([sys.executable, "-c", code, "model.tflite"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert COMPILED.is_file()
    assert b"ethosu.vela.vela" not in done.stdout


def test_every_flag_is_in_the_manual():
    manual = (ROOT / "docs" / "vela.md").read_text()
    parsers = arguments._velas_flags(""), arguments._further_flags()
    flags = {flag for parser in parsers for flag in parser._option_string_actions}
    assert {f for f in flags if f not in manual and not f.startswith("--verbose-")} == set()
