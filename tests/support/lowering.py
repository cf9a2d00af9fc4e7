"""What the Ethos-U backend makes of a `Net`."""

import npuc
from npuc.backend import Context, Refusal
from npuc.target import load_target
from npuc.tflite import read_model
from npuc_ethosu.arch import architecture
from npuc_ethosu.options import Options
from npuc_ethosu.pipeline import simplified
from npuc_ethosu.support import annotate
from support.conventions import departures, without_saturation

TARGET = "ethos-u55-128"


def exact(net, *results, target=TARGET, optimize="speed", inputs=None):
    """Compiles the model, and asserts that its simulation equals the source by proven means."""
    source = net.module(*results)
    compilation = npuc.compile(source, target, optimize=optimize)
    compiled = read_model(compilation.tflite, "compiled")
    with without_saturation():
        verification = npuc.verify(source, compiled, inputs, samples=4)
    assert verification.passed, str(verification)
    assert not departures(compiled, source)
    return compilation


def on_cpu(compilation):
    return [each.op.kind for each in compilation.placements if each.region is None]


def on_npu(net, *results, **options):
    """Asserts that the model is one exact NPU region, and gives the names of its operations."""
    compilation = exact(net, *results, **options)
    assert on_cpu(compilation) == []
    (region,) = compilation.regions
    context = Context(load_target(TARGET), Options(), net.model)
    program = simplified(
        region.function, architecture(TARGET), context, for_size=compilation.goal == "size"
    )
    return [kernel.operation.value for kernel in program.kernels]


def refusals(net):
    """The backend's answers for the function as built, which no reader or pass has seen."""
    context = Context(load_target(TARGET), Options(), net.model)
    return [answer for answer in annotate(net.function, context) if isinstance(answer, Refusal)]
