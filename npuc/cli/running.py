"""`npuc run` and `npuc verify`."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING

import click

import npuc
from npuc.cli import options
from npuc.cli.terminal import complain, progress_bar, say, show, status_line, table
from npuc.wording import printable

if TYPE_CHECKING:
    from npuc.ir import Array

_input_option = click.option(
    "-i",
    "--input",
    "inputs",
    multiple=True,
    type=options.FILE,
    metavar="FILE",
    help="A .npy, or a .npz of input_0, input_1... or of tensor names. Repeat it for a "
    "model's further inputs, then for further calls.  [default: seeded input]",
)
_quantize_option = click.option(
    "--quantize", is_flag=True, help="Quantize float arrays for integer inputs."
)
_signature_option = click.option(
    "--signature", metavar="KEY", help="The entry point, in a model that has several."
)
_seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Chooses the seeded input."
)


@click.command()
@click.argument("model", type=options.FILE)
@_input_option
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FILE",
    help="A .npz to hold output_0, output_1..., or a .npy for a single output.",
)
@_quantize_option
@_signature_option
@_seed_option
@options.quiet_option
def run(
    model: Path,
    inputs: tuple[Path, ...],
    output: Path | None,
    quantize: bool,
    signature: str | None,
    seed: int,
) -> None:
    """Run a model on this computer, simulating any NPU.

    MODEL may be a source model, or one compiled by npuc or by the NPU vendor's own compiler.

    \b
    Examples:
      npuc run model.tflite
      npuc run build/model_npuc.tflite -i in.npz -o out.npz
      npuc run model.tflite -i image.npy --quantize
    """
    from npuc.outputs import write_files
    from npuc.runtime.running import run_each

    if output and output.suffix.lower() not in ("", ".npy", ".npz"):
        raise npuc.InputError(f"-o writes NumPy's formats, so {output} must end in .npz or .npy")
    with status_line() as status:
        calls = run_each(
            model,
            inputs or None,
            signature=signature,
            quantize=quantize,
            seed=seed,
            progress=lambda fraction: status(progress_bar("Running", fraction)),
        )
    if output:
        saved = _saved(_stacked([results for _, results in calls]), output)
        write_files({output: saved}, inputs=(model, *inputs))
    for files, results in calls:
        if len(calls) > 1:
            say(printable(f"{files}:"))
        rows = enumerate(results)
        say(*table((f"output_{n}", f"{a.dtype} {list(a.shape)}", _preview(a)) for n, a in rows))
    if not inputs:
        say("The input was seeded noise; give your own with -i.")
    if output:
        say(printable(f"Wrote {output}"))


@click.command()
@click.argument("source", type=options.FILE)
@click.argument("compiled", type=options.FILE)
@_input_option
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many seeded inputs to try.  [default: 4 to 16, more for a small model]",
)
@_quantize_option
@_signature_option
@_seed_option
@options.quiet_option
def verify(
    source: Path,
    compiled: Path,
    inputs: tuple[Path, ...],
    samples: int | None,
    quantize: bool,
    signature: str | None,
    seed: int,
) -> int:
    """Check that a compiled model gives its source's results.

    Exits with 0 only when all was run and is identical: 1 is a mismatch, and 2 a check that
    left operators out. The NPU is simulated.

    \b
    Examples:
      npuc verify model.tflite build/model_npuc.tflite
      npuc verify model.tflite build/model_npuc.tflite -i in.npz
    """
    from dataclasses import replace

    with status_line() as status:
        result = npuc.verify(
            source,
            compiled,
            inputs or None,
            signature=signature,
            quantize=quantize,
            samples=samples,
            seed=seed,
            progress=lambda fraction: status(progress_bar("Verifying", fraction)),
        )
    verdict = str(replace(result, warning=None))
    (say if result.passed else show)(*map(printable, verdict.split("\n")))
    if result.warning:
        complain("warning", result.warning)
    if result.left_out and not result.differs:
        raise npuc.InputError("the check is incomplete, as the host cannot run every operator")
    return int(result.differs)


def _stacked(calls: list[list[Array]]) -> dict[str, Array]:
    """The outputs by name. Those of several calls are stacked along a new first axis."""
    import numpy as np

    if len({tuple(array.shape for array in results) for results in calls}) > 1:
        raise npuc.InputError("-o cannot stack outputs whose shapes differ: run each input alone")
    outputs = calls[0] if len(calls) == 1 else map(np.stack, zip(*calls, strict=True))
    return {f"output_{number}": array for number, array in enumerate(outputs)}


def _saved(arrays: dict[str, Array], path: Path) -> bytes:
    import numpy as np

    file = io.BytesIO()
    if path.suffix.lower() != ".npy":
        np.savez(file, allow_pickle=False, **arrays)
    elif len(arrays) == 1:
        np.save(file, arrays["output_0"])
    else:
        raise npuc.InputError(f"{path} can hold one array, not {len(arrays)} outputs; use a .npz")
    return file.getvalue()


def _preview(array: Array) -> str:
    shown = [f"{x:.6g}" if isinstance(x, float) else str(x) for x in array.flat[:12].tolist()]
    return " ".join(shown) + (" ..." if array.size > len(shown) else "")
