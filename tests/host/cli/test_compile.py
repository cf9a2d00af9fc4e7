import json
import re
from pathlib import Path

from support.builder import Net
from support.commands import npuc


def compiled(*options, model="model.tflite"):
    return npuc("compile", model, "-t", "ethos-u55-128", *options)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_summary_agrees_with_the_report_and_lists_the_files():
    status, out, err = compiled("-o", "out/deep", "--sram", "64KB")
    assert (status, err) == (0, "")
    summary = json.loads(Path("out/deep/model.report.json").read_text())["summary"]
    assert "3 on the NPU in 1 region, 0 on the CPU" in out
    assert re.search(rf"SRAM +{summary['sram_bytes']:,} bytes .* of 65,536 bytes", out)
    assert re.search(rf"Flash +{summary['flash_bytes']:,} bytes", out)
    assert re.search(rf"Cycles +{summary['cycles']:,} estimated", out)
    assert set(out.split("Wrote")[1].split()) == {f"out/deep/{n}" for n in contents("out/deep")}
    assert {"model_npuc.tflite", "model.commands.json"} < contents("out/deep").keys()


def test_the_summary_names_a_boards_accelerator_and_says_what_each_memory_holds():
    Path("board.yaml").write_text("extends: ethos-u65-512")
    out = npuc("compile", "model.tflite", "-t", "board.yaml").out
    summary = json.loads(Path("build/model.report.json").read_text())["summary"]
    assert "model for board (ethos-u65-512)" in out
    assert re.search(r"SRAM .*the NPU's cache", out)
    assert re.search(rf"DRAM .*the arena is {summary['arena_bytes']:,}", out)
    assert re.search(rf"Flash +{summary['flash_bytes']:,} bytes.*into DRAM", out)


def test_the_summary_says_when_the_interpreters_overhead_breaks_the_budget():
    compiled("--optimize", "size")
    summary = json.loads(Path("build/model.report.json").read_text())["summary"]
    needed = summary["tflm_arena_bytes"]
    assert "16 bytes over the limit" in compiled("--optimize", "size", "--sram", needed - 16).out
    assert "bytes over" not in compiled("--optimize", "size", "--sram", needed).out


def test_a_fallback_is_explained_and_its_name_cannot_steer_the_terminal():
    out = compiled(model="mixed.tflite").out
    (cause,) = json.loads(Path("build/mixed.report.json").read_text())["fallbacks"]
    assert f"1 L2_NORMALIZATION [ethosu: {cause['rule']}]" in out
    assert "Where: #1 odd\\x1b[31m\\nname" in out
    assert cause["reason"] in out
    assert cause["remedy"] in out
    assert "not counting the CPU's operators" in out


def test_require_npu_fails_on_a_fallback_and_writes_nothing():
    status, out, err = compiled("--require-npu", model="mixed.tflite")
    assert status == 1
    assert "Why: " in out
    assert "1 operator on the CPU (1 L2_NORMALIZATION)" in err
    assert not Path("build").exists()
    assert compiled("--require-npu").status == 0


def test_a_budget_that_cannot_be_met_leaves_earlier_outputs_alone():
    compiled()
    before = contents("build")
    status, _, err = compiled("--sram", "100")
    assert (status, err.count("\n")) == (1, 1)
    assert contents("build") == before


def test_the_source_is_never_overwritten():
    source = Path("model.tflite").read_bytes()
    Path("model_npuc.tflite").symlink_to("model.tflite")
    status, _, err = compiled("-o", ".")
    assert status == 2
    assert "as it is an input" in err
    assert Path("model.tflite").read_bytes() == source


def test_emit_chooses_the_outputs():
    out = compiled("--emit", "HTML, c").out
    assert Path("build/model.html").is_file()
    assert Path("build/c/model.h").is_file()
    assert re.search(r"build/c/ \(\d+ files\)", out)


def test_dump_ir_writes_a_file_for_each_pass():
    assert compiled("--dump-ir", "ir").status == 0
    dumps = contents("ir")
    assert any("fold-constants" in name for name in dumps)
    assert all(b"CONV_2D" in dumps[name].upper() for name in sorted(dumps)[:3])


def test_input_shape_binds_an_open_dimension():
    net = Net()
    x = net.input((1, 4), name="a=b", open_axes=[0])
    net.save(Path("open.tflite"), net.op("RELU", [x], net.like(x, open_axes=[0])))
    assert compiled("--input-shape", "a=b=3,4", model="open.tflite").status == 0
    facts = json.loads(npuc("inspect", "build/open_npuc.tflite", "--json").out)
    assert facts["outputs"][0]["shape"] == [3, 4]


def test_a_report_is_a_target_that_repeats_its_build():
    Path("board.yaml").write_text("extends: ethos-u55-64\nclock: 160MHz")
    npuc("compile", "model.tflite", "-t", "board.yaml", "--sram", "16K")
    assert (
        npuc("compile", "model.tflite", "-t", "build/model.report.json", "-o", "again").status == 0
    )
    assert contents("again") == contents("build")

    Path("cut.report.json").write_bytes(contents("build")["model.report.json"][:-100])
    status, _, err = npuc("compile", "model.tflite", "-t", "cut.report.json")
    assert status == 2
    assert "not a whole report" in err
