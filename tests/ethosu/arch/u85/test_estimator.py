"""The U85's cycles: figures that can be worked out by hand, and agreement with Vela's."""

import statistics
from dataclasses import replace

import pytest

import npuc
from npuc.target import Layout, Memory, load_target
from npuc.tflite import read_model
from npuc_ethosu.arch import architecture
from npuc_ethosu.arch.u85.block_config import WeightFormat
from npuc_ethosu.inspection import inspect
from npuc_ethosu.ir.program import Operation, Window
from npuc_ethosu.ir.shape import Ports, kernel_shape
from support.builder import Net
from support.jobs import kernel
from support.shared import model_path
from support.vela import vela

NPU = architecture("ethos-u85-256")
IDEAL = Memory("sram", None, 1000, 0, 0, 1)
BUNDLED = load_target("ethos-u85-256")
SRAM, DRAM = BUNDLED.memories["sram"], BUNDLED.memories["dram"]
FLASH_HIGH = replace(
    BUNDLED,
    memories={"sram": SRAM, "flash": Memory("flash", None, 1, 64, 0, 128, 2, 1)},
    layout=Layout("sram", "flash"),
)


def cost(work, npu=NPU, weights=IDEAL, weight_format=None):
    estimate = npu.estimate_weights(work)
    shape = kernel_shape(work, weight_bytes=estimate.size_bytes)
    ports = Ports(IDEAL, IDEAL, weights)
    return npu.best_block_config(shape, ports, weight_format or estimate.format)[1]


@pytest.mark.parametrize("macs", [128, 256, 512, 1024, 2048])
def test_a_deep_convolution_keeps_every_mac_busy(macs):
    work = kernel(Operation.CONV, (34, 34, 128), (32, 32, 128), Window(3, 3))
    found = cost(work, architecture(f"ethos-u85-{macs}"))
    assert found.steady_cycles == 32 * 32 * 128 * 9 * 128 / macs
    assert found.bound == "MACs"


def test_one_pixel_waits_for_the_standard_decoder_but_not_for_the_fast_one():
    work = kernel(Operation.CONV, (1, 1, 512), (1, 1, 512))
    standard, fast = cost(work), cost(work, weight_format=WeightFormat(fast=True))
    assert (standard.bound, standard.steady_cycles) == ("decoder", 512 * 512 / 8)
    assert fast.bound == "MACs"


def test_a_long_latency_holds_a_channel_below_the_bandwidth():
    assert NPU.dma_rate(DRAM) == pytest.approx(0.8 * 104 * 16 / 500)
    assert NPU.dma_rate(replace(DRAM, max_reads=5)) == pytest.approx(0.8 * 0.8 * 5 * 128 / 500)
    assert NPU.dma_rate(replace(DRAM, read_latency=0)) == DRAM.bytes_per_cycle
    work = kernel(Operation.CONV, (1, 1, 512), (1, 1, 512))
    found = cost(work, weights=DRAM)
    assert found.bound == "dram"
    assert found.steady_cycles > 3 * found.busy_cycles["dram"]


def test_a_file_is_estimated_as_it_was_when_compiled():
    net = Net()
    x = net.conv(net.input((1, 24, 24, 3)), 32)
    compilation = npuc.compile(net.module(net.softmax(net.add(x, net.conv(x, 32)))), BUNDLED)
    (op,) = read_model(compilation.tflite, "compiled").main.ops
    assert inspect(op, BUNDLED).cycles == compilation.report["summary"]["cycles"]


def test_the_estimate_agrees_with_velas_on_its_files():
    totals = {"mlperf_kws": 48309, "mlperf_vww": 140037, "mlperf_resnet8": 126006}  # Vela 5.2.0's
    errors = []
    for name, total in totals.items():
        (op,) = read_model(vela(model_path(name).read_bytes(), "ethos-u85-256"), name).main.ops
        errors.append(abs(inspect(op, FLASH_HIGH).cycles / total - 1))
    assert statistics.median(errors) < 0.05
    assert max(errors) < 0.10
