"""`npuc compile`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

import npuc
from npuc.cli import examples, options
from npuc.cli.terminal import complain, say, status_line

if TYPE_CHECKING:
    from npuc.backend import Goal
    from npuc.compilation import Compilation

_C_KINDS = frozenset({"c", "bringup"})


@click.command(epilog=examples.COMPILE)
@click.argument("model", type=options.FILE)
@click.option(
    "-t",
    "--target",
    required=True,
    metavar="TARGET",
    shell_complete=options.complete_target,
    help="A name from 'npuc targets', or a YAML file.",
)
@options.folder_option
@click.option(
    "--optimize",
    type=click.Choice(["speed", "size"], case_sensitive=False),
    default="speed",
    show_default=True,
    help="Fewest cycles within the SRAM budget, or least SRAM.",
)
@click.option("--sram", metavar="BYTES", help="The SRAM budget, such as 40000 or 256KiB.")
@click.option(
    "--emit",
    multiple=True,
    default=["tflite"],
    show_default=True,
    metavar="KINDS",
    shell_complete=options.complete_kind,
    help="What to write beside the report: any of tflite,c,tflm,bringup,html.",
)
@options.input_shape_option
@options.cut_after_option
@options.cut_before_option
@options.channels_last_option
@options.conservative_option
@options.stream_input_option
@click.option("--require-npu", is_flag=True, help="Fail if any operator is left on the CPU.")
@click.option("--dump-ir", type=options.FOLDER, metavar="DIR", help="Write the IR after each pass.")
@options.quiet_option
def compile(
    model: Path,
    target: str,
    folder: Path,
    optimize: Goal,
    sram: str | None,
    emit: tuple[str, ...],
    input_shapes: dict[str, tuple[int, ...]],
    cut_after: tuple[str, ...],
    cut_before: tuple[str, ...],
    channels_last: bool,
    conservative: bool,
    stream_input: bool,
    require_npu: bool,
    dump_ir: Path | None,
) -> None:
    """Compile a model for a target.

    MODEL is a quantized .tflite, .tosa or .onnx file.
    """
    from npuc import registry
    from npuc.cli import c_summary, summary
    from npuc.config.document import choose
    from npuc.outputs import write_files

    kinds = [choose(k, "kind", registry.emitters(), "--emit") for k in options.split_commas(emit)]
    if not kinds:
        raise npuc.InputError(f"--emit: name at least one of {', '.join(registry.emitters())}")
    if stream_input and not _C_KINDS.intersection(kinds):
        kinds.append("c")
    if folder.suffix.lower() == ".tflite" and not os.path.isdir(folder):
        raise npuc.InputError(f"-o takes a folder, not a file such as {folder}")
    with status_line() as progress:
        compilation = npuc.compile(
            model,
            target,
            optimize=optimize,
            sram=None if sram is None else options.read_sram(sram),
            input_shapes=input_shapes,
            cut_after=cut_after,
            cut_before=cut_before,
            channels_last=channels_last,
            conservative=conservative,
            stream_input=stream_input,
            dump_ir=_ir_writer(dump_ir, model) if dump_ir else None,
            progress=progress,
        )
    report = compilation.report
    if require_npu and report["summary"]["cpu_operators"]:
        say(*summary.fallbacks(report))
        raise npuc.JobError(f"--require-npu: {summary.left_on_cpu(report)}; nothing was written")

    shortfall = c_summary.tflite_shortfall(report)
    if shortfall and not _C_KINDS.intersection(kinds):
        raise npuc.JobError(f"{shortfall}; add --emit c")

    files = {folder / name: data for name, data in compilation.files(kinds).items()}
    write_files(files, inputs=[model, Path(target)])
    if report["tflm"]["obstacles"] and {"tflite", "tflm"}.intersection(kinds):
        from npuc.emit.advice import tflm_warning

        complain("warning", str(tflm_warning(compilation)))
    if shortfall and {"tflite", "tflm"}.intersection(kinds):
        complain("warning", shortfall)
    say(
        *summary.figures(report, _self_test(compilation, kinds)),
        *c_summary.figures(report),
        *summary.fallbacks(report),
        *summary.unconfirmed(c_summary.with_all_settings(report)),
        *summary.written(files, folder),
    )


def _self_test(compilation: Compilation, kinds: list[str]) -> list[tuple[str, str]]:
    if not compilation.regions or not _C_KINDS.intersection(kinds):
        return []
    from npuc.emit.c.self_test import self_test

    coverage = self_test(compilation.in_one_arena).coverage
    return [("Self-test", coverage.summary())] if coverage.tried else []


def _ir_writer(folder: Path, model: Path) -> Callable[[str, str], None]:
    """Writes each dump at once, as they are most wanted when a later step fails."""
    from npuc.outputs import write_files

    return lambda name, text: write_files({folder / name: text.encode()}, inputs=[model])
