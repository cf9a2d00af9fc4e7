"""`npuc-vela`: Vela's command line and Vela's files, with npuc as the compiler."""

from __future__ import annotations

import argparse
import gc
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from npuc.errors import InputError, NpucError
from npuc_ethosu.vela.arguments import PROGRAM, parse

if TYPE_CHECKING:
    from npuc.compilation import Compilation
    from npuc_ethosu.vela.ini import Board

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def script() -> int:
    """The entry point of the process, which it tunes as the `npuc` command does."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    try:
        return report_and_run(None)
    except KeyboardInterrupt:
        _show([f"{PROGRAM}: error: interrupted"], sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0  # the files are written before the summary is printed
    finally:
        gc.freeze()


def report_and_run(arguments: Sequence[str] | None) -> int:
    """`run`, with its errors and warnings as lines on standard error. Gives the exit status."""
    shown: set[str] = set()  # meeting a size may take several compiles

    def show_warning(message: object, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            _show([f"{PROGRAM}: warning: {message}"], sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show_warning
        try:
            run(arguments)
        except NpucError as error:
            _show([f"{PROGRAM}: error: {error}"], sys.stderr)
            return _BAD_INPUT if isinstance(error, InputError) else _FAILED
    return 0


def run(arguments: Sequence[str] | None) -> None:
    """Carry out one command line. Raises `InputError` or `JobError`, and then writes nothing."""
    options = parse(arguments)
    from npuc.outputs import write_files
    from npuc_ethosu.vela.lookup import config_folder, find_config
    from npuc_ethosu.vela.sections import Ini

    if options.supported_ops_report:
        from npuc_ethosu.support.manual import manual

        write_files({Path("SUPPORTED_OPS.md"): manual().encode()})
        lines = [f"Report file: {Path('SUPPORTED_OPS.md').absolute()}"]
    elif options.list_config_files:
        names = (str(path.relative_to(config_folder())) for path in config_folder().glob("*/*.ini"))
        lines = ["Available config files:", *sorted(names)]
    elif options.list_configs:
        path = find_config(options.list_configs)
        lines = [f"Configurations defined in {path}:", *(f"   {h}" for h in Ini([path]).headings)]
    elif options.network is None:
        raise InputError(f"the argument NETWORK is required; see '{PROGRAM} --help'")
    else:
        configs = [find_config(name) for name in options.config or ()]
        files, lines = _outputs(options, configs)
        folder = Path(options.output_dir)
        inputs = [Path(options.network), *configs]
        write_files({folder / name: data for name, data in files.items()}, inputs)
    _show(lines, sys.stdout)


def _outputs(
    options: argparse.Namespace, configs: Sequence[Path]
) -> tuple[dict[str, bytes], list[str]]:
    """The files by name, and the lines to print."""
    from npuc_ethosu.vela import layers, raw
    from npuc_ethosu.vela.compiling import arena_cache_size, compile_network
    from npuc_ethosu.vela.debug_database import debug_xml
    from npuc_ethosu.vela.figures import count
    from npuc_ethosu.vela.lookup import find_board
    from npuc_ethosu.vela.summary import Summary, csv_bytes

    sections = options.system_config, options.memory_mode
    board = find_board(options.accelerator_config, configs, *sections)
    compilation = compile_network(options, board)
    stem, stored_bytes = Path(options.network).stem, len(compilation.tflite)
    if options.output_format == "raw":
        arrays = raw.raw_arrays(compilation)
        files = {f"{stem}_vela.npz": raw.npz_bytes(arrays)}
        stored_bytes = arrays["cmd_data"].nbytes + arrays["weight_data"].nbytes
    else:
        files = {f"{stem}_vela.tflite": compilation.tflite}
    if options.emit:
        files |= compilation.files(dict.fromkeys(options.emit))
    _warn_of_risks(compilation, options.output_format)

    size = arena_cache_size(options, board)
    summary = Summary(compilation, board, count(compilation, board, stored_bytes), stem, size)
    row, system = summary.row(), re.sub(r"[/\\\0]", "_", board.system.name)
    files[f"{stem}_summary_{system}.csv"] = csv_bytes([row], list(row), "\r\n")
    if options.enable_debug_db:
        files[f"{stem}_debug.xml"] = debug_xml(compilation, stem)
    lines = list(_configuration(board, size)) if options.verbose_config else []
    if options.verbose_performance:
        rows = layers.rows(summary)
        files[f"{stem}_per-layer.csv"] = csv_bytes(rows, list(layers.COLUMNS), "\n")
        lines += layers.table(rows)
    return files, [*lines, *summary.lines(options)]


def _warn_of_risks(compilation: Compilation, output_format: str) -> None:
    report = compilation.report
    if output_format == "tflite" and (obstacles := report["tflm"]["obstacles"]):
        problem = f"TFLite Micro cannot run this model, as it {', and '.join(obstacles)}"
        warnings.warn(f"{problem}; 'npuc compile' gives the remedy", stacklevel=1)
    if output_format == "tflite" and (size_bytes := report["tflm"]["planned_state_bytes"]):
        problem = f"{size_bytes:,} bytes of state are in the arena's plan"
        warnings.warn(f"{problem}, so no other model may share that arena", stacklevel=1)
    if names := [setting["name"] for setting in report["unconfirmed"] if not setting["allowed"]]:
        problem = f"nobody has been seen to run these hardware settings: {', '.join(names)}"
        warnings.warn(f"{problem}; --conservative does without them", stacklevel=1)


def _configuration(board: Board, size: int | None) -> Iterator[str]:
    for title, section in ("System Configuration", board.system), ("Memory Mode", board.mode):
        yield f"{title} ({section.name}):"
        yield from (f"   {s.key} = {s.text} from {s.where}" for s in section.settings.values())
    yield f"Arena cache size: {'no limit' if size is None else size}"


def _show(lines: Iterable[str], stream: TextIO | None) -> None:
    """Names come from the model, so what a terminal would obey, or cannot show, is escaped."""
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    for line in lines:
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)
    stream.flush()
