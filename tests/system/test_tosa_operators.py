"""Every operator of the integer profile against the reference model: in numpy, in C, on NPUs."""

import pytest

import npuc
from npuc.importers import as_module
from npuc.importers.tosa.importing import TRANSLATIONS
from npuc.tflite import read_model
from support.compare import assert_same, run_calls
from support.conventions import departures, without_saturation
from support.firmware import Board
from support.lowering import on_cpu
from support.tosa_cases import CASES, build_case
from support.tosa_oracle import reference

TARGETS = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")
NEWER = {"ARGMIN", "AVG_POOL2D_ADAPTIVE", "MATMUL_T", "MAX_POOL2D_ADAPTIVE"}


def calls_and_results(name, seed):
    net, data = build_case(name, seed)
    calls = list(net.samples())
    return data, calls, [reference(data, inputs) for inputs in calls]


def check(name, seed, **options):
    data, calls, expected = calls_and_results(name, seed)
    source = as_module(data)
    assert_same(run_calls(source, calls), expected)
    goal = ("speed", "size")[seed // len(TARGETS) % 2]
    compilation = npuc.compile(source, TARGETS[seed % len(TARGETS)], optimize=goal, **options)
    compiled = read_model(compilation.tflite, "compiled")
    with without_saturation():
        assert_same(run_calls(compiled, calls), expected)
    assert not on_cpu(compilation)
    assert set(departures(compiled, source)) <= {
        "int16 has a zero point only where the model gives it one"
    }


@pytest.mark.parametrize(("seed", "name"), list(enumerate(CASES)))
def test_operator(name, seed):
    check(name, seed)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ["quantized-ADD", "quantized-MUL", "matmul-MATMUL"])
def test_single_rounding_needs_no_unconfirmed_setting(name, seed):
    check(name, seed, conservative=True)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 124))
@pytest.mark.parametrize("name", CASES)
def test_many_operators(name, seed):
    check(name, seed)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 6))]
)
def test_operators_in_c(seed, tmp_path):
    names = list(CASES)[:: 1 if seed else 4]
    cases = [calls_and_results(name, seed) for name in names]
    modules = [as_module(data) for data, _, _ in cases]
    for number, module in enumerate(modules):
        module.name = f"model{number}"
    compilations = [npuc.compile(module, "reference-cpu") for module in modules]
    with Board(tmp_path, compilations) as firmware:
        for module, (_, calls, expected) in zip(modules, cases, strict=True):
            assert_same([firmware.invoke(inputs, module.name) for inputs in calls], expected)


def test_every_operator_has_a_case():
    tried = {node[0] for name in CASES for node in build_case(name, 0)[0].nodes}
    assert set(TRANSLATIONS) - tried == NEWER
