"""The size of the generated C, and the instructions that it takes on an emulated Cortex-M55.

    python benchmarks/firmware.py [MODEL.tflite ...]

Each model is built with arm-none-eabi-gcc -O2 for the CPU alone, with Helium and without, and run
on QEMU's mps3-an547, where its outputs are checked. Then it is built for an Ethos-U55. Sizes are
in bytes. The exit status is 1 if Helium takes over a quarter of the portable kernels' instructions
on a default model, or if a model that is wholly on the NPU has 1 KiB of code or more.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import npuc
from npuc.emit.spelling import model_name
from support.compare import assert_same, run_calls, sampled_calls
from support.firmware import HELIUM, NO_HELIUM, STRICT, Board, run, write_c
from support.shared import SHARED

MODELS = [SHARED / "models" / f"{stem}.tflite" for stem in ("mlperf_kws", "mlperf_resnet8")]
NPU = "ethos-u55-128"
MOST_HELIUM_SHARE = 0.25
GLUE_LIMIT_BYTES = 1024


class Sizes(NamedTuple):
    code_bytes: int
    constant_bytes: int


def sizes(compilation, platform):
    """Of the model's own object file, so without the self-test, the driver and memmove."""
    with TemporaryDirectory() as scratch:
        folder, name = write_c(Path(scratch), compilation), model_name(compilation.name)
        run(*platform.compiler, *STRICT, "-c", f"{name}.c", cwd=folder)
        listing = run("arm-none-eabi-size", "-A", folder / f"{name}.o")
    sections = [line.split() for line in listing.splitlines() if line.startswith(".")]
    return Sizes(
        *(
            sum(int(size) for section, size, _ in sections if section.startswith(kind))
            for kind in (".text", ".rodata")
        )
    )


def checked_call(compilation, platform):
    calls = sampled_calls(compilation.source, 1)
    with TemporaryDirectory() as folder, Board(Path(folder), [compilation], platform) as board:
        call = board.call(calls[0])
    assert_same([call.outputs], run_calls(compilation.source, calls))
    return call


def print_row(*cells):
    print("|", " | ".join(f"{c:,}" if isinstance(c, int) else c for c in cells), "|", flush=True)


def measure(path):
    """Print a model's rows, and return the bounds that it misses."""
    on_cpu, on_npu = npuc.compile(path, "reference-cpu"), npuc.compile(path, NPU)
    portable, helium = (checked_call(on_cpu, platform) for platform in (NO_HELIUM, HELIUM))
    for name, platform, call in (("portable", NO_HELIUM, portable), ("Helium", HELIUM, helium)):
        figures = *sizes(on_cpu, platform), call.stack_bytes, call.instructions
        print_row(path.stem, name, *figures, f"{call.instructions / portable.instructions:.3f}")
    glue = sizes(on_npu, HELIUM)
    print_row(path.stem, NPU, *glue, "", "", "")
    misses, share = [], helium.instructions / portable.instructions
    if share > MOST_HELIUM_SHARE and path in MODELS:
        misses.append(f"{path.stem}: Helium takes {share:.3f} of the portable instructions")
    if glue.code_bytes >= GLUE_LIMIT_BYTES and not on_npu.report["summary"]["cpu_operators"]:
        misses.append(f"{path.stem}: the glue for the NPU is {glue.code_bytes:,} bytes")
    return misses


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path, default=MODELS, metavar="MODEL.tflite")
    paths = parser.parse_args().models
    for path in paths:
        if not path.is_file():
            parser.error(f"there is no {path}: name the models to measure")
    print_row("model", "build", "code", "constants", "stack", "instructions", "of portable")
    print_row("---", "---", *["---:"] * 5)
    misses = [miss for path in paths for miss in measure(path)]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
