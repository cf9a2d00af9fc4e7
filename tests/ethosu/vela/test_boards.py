"""A Vela command with only the program's name changed."""

import csv
import re
from pathlib import Path

import pytest

import npuc
from npuc.inspection import inspect
from support.compare import assert_same, run_calls, sampled_calls
from support.drop_in import npuc_vela, real_vela, summary, write_cnn
from support.oracles import tflm
from support.settings import BOARD_INI
from support.shared import SHARED, model_path

# These describe the board and the model, so they are the same whichever compiler counts.
SAME = """experiment network accelerator_configuration system_config memory_mode core_clock
    arena_cache_size sram_bandwidth dram_bandwidth on_chip_flash_bandwidth off_chip_flash_bandwidth
    weights_storage_area feature_map_storage_area batch_size total_original_weights"""


def boards():
    table = SHARED / "boards" / "BOARDS.tsv"
    if not table.is_file():
        return [pytest.param(None, marks=pytest.mark.skip(reason="needs the boards in ../shared"))]
    rows = csv.DictReader(table.read_text().splitlines(), delimiter="\t")
    return [pytest.param(row, id=row["board"]) for row in rows]


def labels(text):
    """The summary's lines without their numbers. Vela's disclaimer is its own."""
    lines = text[text.index("Network summary") :].splitlines()
    kept = (line for line in lines if line and not line.startswith(("Info:", "For performance")))
    return [" ".join(re.sub(r"[\d.]+", "0", line).split()) for line in kept]


def assert_drops_in(model, *flags):
    printed = real_vela(model, *flags)
    status, out, err = npuc_vela(model, *flags)
    assert status == 0, err
    assert {p.name for p in Path("output").iterdir()} == {p.name for p in Path("vela").iterdir()}
    assert labels(out) == labels(printed)

    ours, velas = summary(), summary("vela")
    assert list(ours) == list(velas)
    assert {key: ours[key] for key in SAME.split()} == {key: velas[key] for key in SAME.split()}
    if "U85" not in velas["accelerator_configuration"]:  # where Vela's count is not the model's
        assert int(ours["nn_macs"]) == pytest.approx(int(velas["nn_macs"]), rel=0.001)
    for column in (key for key in ours if key.endswith("_memory_used")):
        assert bool(float(ours[column])) == bool(float(velas[column])), column

    compiled = Path("output", f"{Path(model).stem}_vela.tflite")
    assert inspect(compiled)["regions"][0]["accelerator"].replace("-", "_") == (
        velas["accelerator_configuration"].lower()
    )
    calls = sampled_calls(npuc.load(model), 2)
    assert_same(run_calls(npuc.load(compiled), calls), tflm(Path(model).read_bytes(), calls))


@pytest.mark.parametrize("board", boards())
def test_a_real_boards_command_gives_an_exact_model_and_velas_summary(board):
    assert_drops_in(
        model_path("mlperf_kws"),
        *("--accelerator-config", board["accelerator"]),
        *("--config", SHARED / "boards" / board["ini"]),
        *("--system-config", board["system_config"]),
        *("--memory-mode", board["memory_mode"]),
    )


def test_vela_doubles_a_u55s_bandwidth_unless_the_sections_name_says_u55():
    """The manual gives this as the reason why Vela prints fewer cycles for real boards."""
    cycles = {}
    for name in "Board", "Ethos_U55_Board":
        Path("vela.ini").write_text(BOARD_INI.replace(".Fast]", f".{name}]"))
        flags = "--config=vela.ini", f"--system-config={name}", "--memory-mode=Shared"
        real_vela(write_cnn(), *flags, "--disable-buffering", "--disable-cascading")
        cycles[name] = int(summary("vela")["cycles_off_chip_flash_access"])
        Path(f"vela/model_summary_{name}.csv").unlink()
    assert cycles["Ethos_U55_Board"] == pytest.approx(2 * cycles["Board"], rel=0.01)


@pytest.mark.parametrize(
    "flags",
    [
        "--verbose-weights --verbose-cycle-estimate",
        "--accelerator-config ethos-u65-512 --verbose-performance",
        "--accelerator-config ethos-u85-128 --arena-cache-size 20000",
        "--memory-mode Sram_Only --optimise Size",
    ],
)
def test_the_defaults_are_velas(flags):
    assert_drops_in(write_cnn(), *flags.split())
    for path in Path("vela").glob("*_per-layer.csv"):
        heading = Path("output", path.name).read_text().splitlines()[0]
        assert heading == path.read_text().splitlines()[0]
