import csv
import random
import statistics

import numpy as np
import pytest

import npuc
from npuc.errors import InputError
from npuc.ir import DType, Op, constant
from npuc.target import load_target
from npuc.tflite import read_model
from npuc_ethosu.arch.bursts import read_bytes
from npuc_ethosu.arch.u55 import costs
from npuc_ethosu.inspection import inspect
from support.builder import Net
from support.shared import model_path, shared_path
from support.vela import vela

TARGET = "ethos-u55-128"


def regions(compiled):
    functions = read_model(compiled, "compiled").functions
    return [op for function in functions for op in function.ops if op.kind == "CUSTOM:ethos-u"]


@pytest.fixture(scope="module")
def compilation():
    net = Net(0, DType.INT8)
    x = net.conv(net.input((1, 16, 16, 8)), 16)
    return npuc.compile(net.module(net.softmax(net.add(x, net.depthwise(x)))), TARGET)


def with_payload(data):
    payload = constant("payload", np.frombuffer(data, np.uint8), DType.UINT8)
    return Op("CUSTOM:ethos-u", (payload,), ())


def test_the_file_gives_the_cycles_that_the_compiler_reported(compilation):
    (op,) = regions(compilation.tflite)
    found = inspect(op, load_target(TARGET))
    assert (found.accelerator, found.warnings) == (TARGET, ())
    assert found.cycles == compilation.report["summary"]["cycles"]
    assert any("DEPTHWISE" in line for line in found.listing())


@pytest.mark.parametrize(
    ("target", "words"), [("ethos-u65-256", "is ethos-u65-256"), ("reference-cpu", "no Ethos-U")]
)
def test_another_accelerator_is_warned_of(compilation, target, words):
    (warning,) = inspect(*regions(compilation.tflite), load_target(target)).warnings
    assert "compiled for ethos-u55-128" in warning
    assert words in warning


def test_an_operator_without_a_payload_is_refused():
    with pytest.raises(InputError, match="no payload"):
        inspect(Op("CUSTOM:ethos-u", (), ()), None)


def damage(compilation, count):
    (op,) = regions(compilation.tflite)
    target, chance, refused = load_target(TARGET), random.Random(0), 0
    for _ in range(count):
        data = bytearray(op.inputs[0].data.tobytes())
        for _ in range(chance.randint(1, 6)):
            # The high halves of words are parameters: most damage there leaves a valid command.
            at = 4 * chance.randrange(8, len(data) // 4) + chance.choice([0, 2, 2, 3, 3])
            data[at] = chance.choice([0, 255, chance.randrange(256)])
        try:
            assert inspect(with_payload(bytes(data)), target).cycles >= 0
        except InputError:
            refused += 1
    assert 0 < refused < count


def test_damaged_streams_are_estimated_or_refused(compilation):
    damage(compilation, 200)


def test_damaged_streams_of_the_u85_are_estimated_or_refused():
    net = Net()
    x = net.conv(net.input((1, 16, 16, 8)), 16)
    module = net.module(net.softmax(net.add(x, net.depthwise(x))))
    damage(npuc.compile(module, "ethos-u85-512"), 300)


@pytest.mark.long
def test_thousands_of_damaged_streams_are_estimated_or_refused(compilation):
    damage(compilation, 20000)


def read_as_vela_charges(access, memory, width, depth, whole):
    is_thin = access.dense and depth > whole
    return read_bytes(access, memory, 1 if is_thin else width, depth, depth if is_thin else whole)


@pytest.mark.parametrize(
    ("setting", "target", "optimise"),
    [
        ("u55_perf", "ethos-u55-128", "Performance"),
        ("u55_size", "ethos-u55-128", "Size"),
        ("u65_perf", "ethos-u65-256", "Performance"),
    ],
)
def test_the_estimate_agrees_with_velas_on_its_files(setting, target, optimise, monkeypatch):
    """In DRAM, once it charges a burst for each pixel of a thin input, as Vela's model does."""
    if setting == "u65_perf":
        monkeypatch.setattr(costs, "read_bytes", read_as_vela_charges)
    with shared_path("models/vela-5.2.0.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["target"] == setting]
    totals = {row["model"]: row["cycles_total"] for row in rows}
    errors = []
    for name in "mlperf_kws", "mlperf_vww", "mlperf_resnet8", "ds_cnn_int16", "mlperf_anomaly":
        (op,) = regions(vela(model_path(name).read_bytes(), target, optimise))
        errors.append(abs(inspect(op, load_target(target)).cycles / int(totals[name]) - 1))
    assert statistics.median(errors) < 0.05
    assert max(errors) < 0.15
