"""Whole TOSA models, through every command, against the reference model."""

import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import npuc
from npuc.errors import InputError, JobError
from npuc.importers import as_module
from npuc.ir import tosa
from npuc.tflite import read_model
from npuc_ethosu.arch import architecture
from npuc_ethosu.executorch import use_npuc
from npuc_ethosu.lower import lower
from support import commands
from support.compare import assert_same, run_calls, sampled_calls
from support.conventions import departures
from support.lowering import on_cpu
from support.shared import each
from support.tosa_cases import build_case
from support.tosa_files import TosaNet
from support.tosa_oracle import reference

EXPORTED = Path(__file__).parents[1] / "exported"
TCN = EXPORTED / "gated_tcn.tosa"
TARGETS = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")


def check(data, target, **options):
    source = as_module(data)
    calls = sampled_calls(source, 3)
    expected = [reference(data, inputs) for inputs in calls]
    assert_same(run_calls(source, calls), expected)
    compilation = npuc.compile(source, target, **options)
    compiled = read_model(compilation.tflite, "compiled")
    assert_same(run_calls(compiled, calls), expected)
    assert not departures(compiled, source)
    return compilation


@pytest.mark.parametrize(
    ("name", "target"), list(zip(("transformer", "unet", "gated_tcn"), TARGETS, strict=True))
)
def test_an_exported_model_is_wholly_on_the_npu(name, target):
    compilation = check((EXPORTED / f"{name}.tosa").read_bytes(), target)
    assert not on_cpu(compilation)
    assert all(op.output.dtype.size_bytes == 1 for op in compilation.source.main.ops)


@pytest.mark.corpus
@pytest.mark.parametrize("options", [{"optimize": "size"}, {}, {"conservative": True}], ids=str)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("path", [*each("frontends/*.tosa"), *sorted(EXPORTED.glob("*.tosa"))])
def test_every_model_on_every_generation(path, target, options):
    compilation = check(path.read_bytes(), target, **options)
    assert not on_cpu(compilation) and len(compilation.regions) == 1


def test_transposes_are_left_only_at_the_edges():
    main = as_module(EXPORTED / "unet.tosa").main
    assert [op for op in main.ops if op.kind == "TRANSPOSE"] == [main.ops[0], main.ops[-1]]


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL"])
def test_a_quantized_operator_is_one_npu_operation(kind):
    for seed in range(8):
        net, data = build_case(f"quantized-{kind}", seed)
        (op,) = as_module(data).main.ops
        shapes = {value.shape for value in op.operands}
        if net.inputs[0].type == "int8" and op.output.shape in shapes:
            (region,) = npuc.compile(data, "ethos-u55-128").regions
            assert len(lower(region.function, architecture("ethos-u55-128")).kernels) == 1


def test_the_operators_that_version_1_1_adds():
    net = TosaNet(version=(1, 1))
    x, zero = net.input([1, 6, 6, 4]), net.zero_point("int8")
    window = [net.sizes(sizes) for sizes in ([3, 3], [1, 1], [1, 1, 1, 1])]
    x = net.op("AVG_POOL2D_ADAPTIVE", [x, zero, zero, *window], acc_type=5)
    x = net.op("MAX_POOL2D_ADAPTIVE", [x, *window])
    x = net.op("RESHAPE", [x, net.sizes([6, 6, 4])], [6, 6, 4])
    products = net.op("MATMUL_T", [x, net.random([1, 5, 4]), zero, zero], [6, 6, 5], "int32")
    least = net.op("ARGMIN", [x], [6, 4], "int32", axis=1)
    assert not on_cpu(check(net.file(products, least), "ethos-u55-128"))


def test_outputs_may_be_inputs_constants_or_read_again():
    net = TosaNet()
    x, _ = net.input([2, 3]), net.input([4])
    inner = net.op("BITWISE_NOT", [x])
    results = inner, net.op("IDENTITY", [inner]), net.op("IDENTITY", [x]), net.constant([7])
    net.nodes.reverse()
    compiled = read_model(npuc.compile(net.file(*results), "ethos-u55-128").tflite, "compiled")
    assert [value.name for value in compiled.main.results] == [t.name for t in results]
    (inputs,) = net.samples(1)
    expected = [~inputs[0], ~inputs[0], inputs[0], np.array([7], np.int32)]
    assert_same(run_calls(compiled, [inputs]), [expected])


def rules(compilation):
    return [refusal.rule for each in compilation.placements for _, refusal in each.refusals]


def test_what_stays_on_the_cpu_is_a_custom_operator_that_tflite_micro_lacks():
    net = TosaNet()
    table, indices = net.input([1, 300, 2]), net.input([1, 4], "int32")
    rows = net.op("BITWISE_NOT", [net.op("GATHER", [table, indices], [1, 4, 2])])
    compilation = check(net.file(rows), "ethos-u55-128")
    assert on_cpu(compilation) == [tosa.kind("GATHER")] and rules(compilation) == ["index-range"]
    assert "TOSA's GATHER (which `--emit c` has)" in compilation.report["tflm"]["obstacles"][0]


def test_an_int48_output_stays_on_the_cpu():
    net = TosaNet()
    a, zero = net.input([1, 3, 3], "int16"), net.zero_point("int16")
    data = net.file(net.op("MATMUL", [a, a, zero, zero], type="int48"))
    compilation, (inputs,) = npuc.compile(data, TARGETS[0]), net.samples(1)
    compiled = read_model(compilation.tflite, "compiled")
    # The reference model cannot return an int48.
    assert_same(run_calls(compiled, [inputs]), [[inputs[0].astype(np.int64) @ inputs[0]]])
    assert rules(compilation) == ["int48"]


def test_every_command_takes_a_tosa_file(tmp_path):
    net, data = build_case("mean-REDUCE_SUM", 0)
    model = tmp_path / "mean.tosa"
    model.write_bytes(data)
    np.save(tmp_path / "x.npy", next(net.samples())[0])
    target = "-t", "ethos-u55-128"
    for arguments in (
        (
            "compile",
            model,
            *target,
            "-o",
            tmp_path,
            "--emit",
            "tflite,c,html,tflm",
            "--require-npu",
        ),
        ("verify", model, tmp_path / "mean_npuc.tflite"),
        ("run", model, "-i", tmp_path / "x.npy"),
        ("inspect", model),
        ("sweep", model, *target),
    ):
        outcome = commands.npuc(*arguments)
        assert outcome.status == 0, outcome


@pytest.fixture
def caller(monkeypatch):
    """Stands for ExecuTorch's module that calls Vela. `make test-executorch` has the real one."""
    module = ModuleType("executorch.backends.arm.arm_vela")
    module.has_vela = False
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module


@pytest.mark.filterwarnings("ignore:nobody has been seen")
def test_an_export_keeps_to_its_budget_or_stops(caller, tmp_path):
    arguments = [
        *("--accelerator-config=ethos-u55-128", "--config=Arm/vela.ini", "--output-format=raw"),
        *("--system-config=Ethos_U55_High_End_Embedded", "--memory-mode=Shared_Sram"),
        *(f"--output-dir={tmp_path}", str(TCN)),
    ]
    use_npuc(sram="1KiB")
    with pytest.raises(JobError):
        caller.vela.main(arguments)
    use_npuc(sram=40_000)
    caller.vela.main(arguments)
    assert (
        caller.has_vela and np.load(tmp_path / "gated_tcn_vela.npz")["scratch_shape"][0] <= 40_000
    )


def test_use_npuc_says_when_executorch_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "executorch", None)
    with pytest.raises(InputError, match="needs ExecuTorch"):
        use_npuc()
