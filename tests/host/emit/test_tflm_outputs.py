"""The model array, resolver and arena size for TFLite Micro."""

import re

import pytest
from hypothesis import given, settings

import npuc
from npuc.emit.tflm.arena import arena_bytes, unplannable
from npuc.tflite import write_model
from support.builder import Net
from support.compare import sampled_calls
from support.detection import detector
from support.firmware import STRICT, run, write_c
from support.layers import LAYERS
from support.oracles import Refused
from support.recurrent import lstm, svdf
from support.shared import each
from support.stateful import accumulator, counted_loop
from support.strategies import single_operators
from support.tflm_client import tflm_with_npu

# As much of the resolver as the generated header uses. It prints what it is given.
RESOLVER = """
#include <cstdio>
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
#define TF_LITE_ENSURE_STATUS(call) if ((call) != kTfLiteOk) return kTfLiteError
struct TFLMRegistration {};
namespace tflite {
template <unsigned room> struct MicroMutableOpResolver {
    unsigned left = room;
    TfLiteStatus Add(const char *name) { puts(name); return left-- ? kTfLiteOk : kTfLiteError; }
    TfLiteStatus AddCustom(const char *name, const TFLMRegistration *) { return Add(name); }
    TfLiteStatus AddEthosU() { return Add("EthosU"); }
    TfLiteStatus AddL2Normalization() { return Add("L2Normalization"); }
};
}
"""
APPLICATION = """
#include "model_resolver.h"
TFLMRegistration *model_kernel_my_op() { return nullptr; }
int main() {
    model_resolver resolver;
    return model_add_operators(resolver) != kTfLiteOk || resolver.left != 0;
}
"""


def test_the_array_is_the_compiled_file_and_is_aligned(tmp_path):
    net = Net()
    compilation = npuc.compile(net.module(net.dense(net.input((1, 8)), 4)), "ethos-u55-128")
    folder = write_c(tmp_path, compilation) / "tflm"
    (folder / "main.c").write_text("""#include <stdio.h>
        #include "model_tflm.h"
        int main(void) {
            fwrite(model_tflite, 1, MODEL_TFLITE_BYTES, fopen("copy", "wb"));
            printf("%d", MODEL_TFLM_ARENA_SIZE);
            return (uintptr_t)model_tflite % 16 != 0;
        }
    """)
    run("gcc", *STRICT, "main.c", "model_tflm.c", "-o", "program", cwd=folder)
    printed = run(folder / "program", cwd=folder)
    assert (folder / "copy").read_bytes() == compilation.tflite
    assert int(printed) == compilation.report["summary"]["tflm_arena_bytes"]


def test_the_resolver_has_exactly_the_operators_left(tmp_path):
    net = Net()
    y = net.dense(net.l2_normalize(net.dense(net.input((1, 8)), 4)), 4)
    compilation = npuc.compile(net.module(net.op('CUSTOM:my "op"', [y])), "ethos-u55-128")
    header = tmp_path / "tensorflow/lite/micro/micro_mutable_op_resolver.h"
    header.parent.mkdir(parents=True)
    header.write_text(RESOLVER)
    generated = compilation.files(["tflm"])["c/tflm/model_resolver.h"]
    (tmp_path / "model_resolver.h").write_bytes(generated)
    (tmp_path / "main.cpp").write_text(APPLICATION)
    run("g++", "-Wall", "-Wextra", "-Werror", "-I.", "main.cpp", "-o", "program", cwd=tmp_path)
    assert run(tmp_path / "program").splitlines() == ["EthosU", "L2Normalization", 'my "op"']


def test_a_builtin_that_tflite_micro_lacks_stops_the_build():
    net = Net()
    compilation = npuc.compile(net.module(net.op("GELU", [net.input((4,))])), "reference-cpu")
    text = compilation.files(["tflm"])["c/tflm/model_resolver.h"].decode()
    assert re.search(r"^#error .* GELU", text, re.MULTILINE)


def test_a_signature_that_tflite_micro_cannot_plan_stops_the_build():
    net = Net()
    other = net.subgraph("other")
    other.returns(other.dense(other.input((1, 4)), 3)).signature("second")
    net.returns(counted_loop(net, net.input((1, 8)), 2)).signature("first")
    on_cpu, on_npu = (npuc.compile(net.module(), t) for t in ("reference-cpu", "ethos-u55-128"))
    errors = [
        re.findall(r"^#error .*", each.files(["tflm"])["c/tflm/model_resolver.h"].decode(), re.M)
        for each in (on_cpu, on_npu)
    ]
    assert errors[0] == [] and allocates(on_cpu.tflite, arena_bytes(on_cpu))
    assert len(errors[1]) == 1 and "crashes on other" in errors[1][0]


def allocates(model, size_bytes=64 << 20):
    try:
        tflm_with_npu(model, [], size_bytes)
    except Refused:
        return False
    return True


def stateful(net):
    x = net.input((2, 5, 7))
    flat = net.reshape(lstm(net, x, 6), (2, 30))
    return counted_loop(net, accumulator(net, svdf(net, flat, 5)), 2)


def many_small_tensors(net):
    y = net.input((1, 4))
    for _ in range(40):
        y = net.l2_normalize(net.dense(y, 4))
    return y


def convolutions(net):
    y = net.transpose_conv(net.conv(net.input((1, 8, 8, 3)), 200), 4)
    return net.softmax(net.mean(y))


@pytest.mark.parametrize("target", ["reference-cpu", "ethos-u55-128", "ethos-u65-256"])
@pytest.mark.parametrize("build", [stateful, many_small_tensors, convolutions])
def test_the_arena_size_is_enough_and_not_much_more(build, target):
    net = Net()
    compilation = npuc.compile(net.module(build(net)), target)
    size = arena_bytes(compilation)
    tflm_with_npu(compilation.tflite, sampled_calls(compilation.source, 1), size)
    assert not allocates(compilation.tflite, size * 2 // 3 // 16 * 16)


def test_the_arena_size_covers_detection():
    net, *results = detector("float32")
    compilation = npuc.compile(net.module(*results), "reference-cpu")
    assert allocates(compilation.tflite, arena_bytes(compilation))


def assert_enough(compilation):
    """Unless TFLite Micro can load neither the source nor the compiled model, in any arena."""
    if not allocates(compilation.tflite, arena_bytes(compilation)):
        assert not allocates(compilation.tflite), "the arena is too small"
        assert not allocates(write_model(compilation.source)), "only the source loads"


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("name", LAYERS)
def test_the_arena_size_covers_every_kernel(name, dtype):
    @settings(max_examples=4)
    @given(
        single_operators(name, dtype if dtype in LAYERS[name].dtypes else LAYERS[name].dtypes[0])
    )
    def check(case):
        assert_enough(npuc.compile(case.module, "reference-cpu"))

    check()


@pytest.mark.corpus
@pytest.mark.parametrize("target", ["reference-cpu", "ethos-u55-128", "ethos-u65-256"])
@pytest.mark.parametrize("path", each("models/*.tflite", "models/single_op/*", "cases/*.tflite"))
def test_the_arena_size_covers_the_corpus(path, target):
    compilation = npuc.compile(path, target)
    if unplannable(compilation.module):
        pytest.skip("TFLite Micro cannot plan an NPU operator in a second signature")
    assert_enough(compilation)
