"""Vela's command line. It is parsed by argparse, as in Vela, so the same abbreviations work."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from npuc import __version__
from npuc.errors import InputError
from npuc_ethosu.arch.generations import ACCELERATORS

PROGRAM = "npuc-vela"
DEFAULT = "internal-default"  # Vela's name for the section that goes with the accelerator
MOST_BLOCKDEP = 3

_VELA_VERSION = "5.2.0"
_ALIGNMENTS = [1 << bits for bits in range(4, 17)]  # those that a target takes

# These show or steer Vela's own workings, and change nothing that firmware relies on.
_IDLE_LOGS = """graph quantization packing tensor-purpose tensor-format schedule allocation
    high-level-command-stream register-command-stream operators progress"""
_IDLE_SWITCHES = (
    *(f"--verbose-{log}" for log in _IDLE_LOGS.split()),
    "--debug-force-legacy-core",
    "--debug-force-regor",
    "--force-symmetric-int-weights",
    "--show-subgraph-io-summary",
    "--timing",
)
_IDLE_OLD_SWITCHES = (
    "--keep-scale-placement",
    "--show-minimum-possible-allocation",
    "--verbose-pareto-frontier-schedules",
)
_IDLE_OLD_VALUES = (
    "--block-config-limit",
    "--cache-bias-scale-tensor",
    "--nhcwb16-between-cascaded-passes",
    "--pareto-metric",
    "--weight-estimation-scaling",
)

_USE_INI = "describe the memories in an ini file, and give it with --config"
_IO_IN_ARENA = "npuc keeps inputs, outputs and state in the scratch region"
_IN_PLACE = "npuc's planner always lets an output take the place of its input"
_REFUSED_SWITCHES = {
    "--api-version": "npuc does not have Vela's external API",
    "--disable-ifm-reuse": _IN_PLACE,
    "--separate-io-regions": _IO_IN_ARENA,
}
_REFUSED_OLD_VALUES = {
    "--batch-size": "convert the model with that batch size",
    "--dram-bandwidth": _USE_INI,
    "--force-block-config": "npuc chooses the block of each operation by its cost",
    "--global-memory-clock-scale": _USE_INI,
    "--permanent-storage": _USE_INI,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see '{PROGRAM} --help'")

    def hidden(self, *flags: str, **settings: Any) -> None:
        for flag in flags:
            self.add_argument(flag, help=argparse.SUPPRESS, **settings)

    def switch(self, flag: str, text: str) -> None:
        self.add_argument(flag, action="store_true", help=text)


def _alignment(text: str) -> int:
    least, *_, most = _ALIGNMENTS
    if text.strip() not in map(str, _ALIGNMENTS):
        raise argparse.ArgumentTypeError(f"must be a power of two from {least} to {most}")
    return int(text)


def _settings(text: str) -> list[str]:
    """Takes the list as the probe prints it too, with brackets and spaces."""
    from npuc_ethosu.arch.settings import setting_named

    try:
        return [setting_named(name).key for name in re.findall(r"[^][,\s]+", text)]
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def refusal(flag: str, reason: str) -> InputError:
    return InputError(f"{flag} cannot be honoured: {reason}")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Raises `InputError` for what Vela would not take, or npuc cannot do."""
    # Flags that Vela 5.2 lacks are taken out first, or they would make its abbreviations ambiguous.
    further = _further_flags()
    options, rest = further.parse_known_args(arguments)
    _velas_flags(further.format_help()).parse_args(rest, options)
    _refuse(options)
    if options.verbose_all:
        for name in vars(options):
            if name.startswith("verbose_"):
                setattr(options, name, True)
    return options


def _velas_flags(epilog: str) -> _Parser:
    parser = _Parser(
        PROGRAM,
        usage="%(prog)s [options] NETWORK",
        description=f"Compile with npuc, from the command line of Vela {_VELA_VERSION}.\n"
        "Vela's other flags are accepted if they make no difference, or else refused by name.",
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, switch = parser.add_argument, parser.switch
    add("network", metavar="NETWORK", nargs="?", help="the model, such as a .tflite or .tosa file")
    add("--version", action="version", version=f"{_VELA_VERSION}+npuc.{__version__}")
    add(
        "--accelerator-config",
        default="ethos-u55-256",
        type=str.lower,
        choices=ACCELERATORS,
        metavar="NAME",
        help="the NPU (default: %(default)s)",
    )
    add("--config", action="append", metavar="FILE", help="an ini file; may be repeated")
    add("--system-config", default=DEFAULT, metavar="NAME", help="its System_Config section")
    add("--memory-mode", default=DEFAULT, metavar="NAME", help="its Memory_Mode section")
    add(
        "--optimise",
        default="Performance",
        type=str.capitalize,
        choices=["Performance", "Size"],
        help="fewest cycles or least SRAM (default: %(default)s)",
    )
    add(
        "--arena-cache-size",
        type=int,
        metavar="BYTES",
        help="a limit on dedicated SRAM, or a target for an arena in SRAM",
    )
    add("--output-dir", default="output", metavar="DIR", help="(default: %(default)s)")
    add("--output-format", default="tflite", choices=["tflite", "raw"], help="raw is a .npz")
    add("--ignore-ops", action="append", metavar="OP[,OP...]", help="leave these on the CPU")
    add(
        "--max-block-dependency",
        type=int,
        default=MOST_BLOCKDEP,
        choices=range(MOST_BLOCKDEP + 1),
        help="below the default of %(default)s, operations do not overlap",
    )
    add(
        "--cpu-tensor-alignment",
        type=_alignment,
        metavar="BYTES",
        help="of the tensors that the CPU sees (default: 16)",
    )
    switch("--disable-chaining", "on an Ethos-U85, write each result to memory")
    switch("--disable-fwd", "on an Ethos-U85, do without the fast weight decoder")
    switch("--disable-cascading", "run every operation whole")
    switch("--disable-buffering", "read weights where they are stored")
    switch("--enable-debug-db", "write the operator behind each command, as XML")
    switch("--show-cpu-operations", "list the operators, and why any is on the CPU")
    switch("--verbose-config", "print the system and the memory mode")
    switch("--verbose-cycle-estimate", "print the estimated cycles and time")
    switch("--verbose-performance", "print a row for each operator, and write them as a CSV")
    switch("--verbose-weights", "print the size of the weights")
    switch("--verbose-all", "all four of these")
    switch("--list-config-files", "list the ini files that Vela's package has")
    add("--list-configs", metavar="FILE", help="list the sections of an ini file")
    switch("--supported-ops-report", "write npuc's operators and limits to SUPPORTED_OPS.md")

    parser.hidden(*_IDLE_SWITCHES, *_REFUSED_SWITCHES, action="store_true")
    parser.hidden("--recursion-limit", "--hillclimb-max-iterations", type=int)
    parser.hidden("--tensor-allocator", choices=["Greedy", "HillClimb", "LinearAlloc"])
    parser.hidden("--cop-format", choices=["COP1", "COP2"], default="COP1")
    parser.hidden("--experimental-softmax-int16-neg-exp-range", type=float, default=10.0)
    return parser


def _further_flags() -> _Parser:
    """npuc's own, and those of other releases of Vela."""
    parser = _Parser(PROGRAM, usage=argparse.SUPPRESS, add_help=False, allow_abbrev=False)
    own = parser.add_argument_group("npuc's own options")
    own.add_argument("--sram", metavar="BYTES", help="a hard limit on SRAM, such as 256KiB")
    own.add_argument(
        "--conservative",
        action="store_true",
        help="use only hardware settings that have been seen to run",
    )
    own.add_argument(
        "--allow",
        action="extend",
        type=_settings,
        default=[],
        metavar="NAME[,NAME...]",
        help="settings that 'npuc probe' passed on the board",
    )
    own.add_argument(
        "--emit",
        action="append",
        default=[],
        choices=["bringup", "c", "html", "tflm"],
        help="also write this, for the same schedule, as 'npuc compile' does",
    )
    parser.hidden(*_IDLE_OLD_SWITCHES, "--separate-persistent-region", action="store_true")
    parser.hidden(*_IDLE_OLD_VALUES, *_REFUSED_OLD_VALUES)
    parser.hidden("--cascading", "--ifm-streaming", "--ifm-ofm-overlap", choices=["True", "False"])
    parser.hidden(
        "--allocation-alignment",
        type=_alignment,
        dest="cpu_tensor_alignment",
        default=_ALIGNMENTS[0],
    )
    return parser


def _refuse(options: argparse.Namespace) -> None:
    def value_of(flag: str) -> Any:
        return getattr(options, flag[2:].replace("-", "_"))

    refused = _REFUSED_SWITCHES | _REFUSED_OLD_VALUES
    for flag, reason in (refused | {"--separate-persistent-region": _IO_IN_ARENA}).items():
        if value_of(flag):
            raise refusal(flag, reason)
    for flag, (only, reason) in {
        "--cop-format": ("COP1", "npuc writes the driver's actions as COP1"),
        "--experimental-softmax-int16-neg-exp-range": (10, "results would not be TFLite Micro's"),
        "--ifm-ofm-overlap": ("True", _IN_PLACE),
    }.items():
        if value_of(flag) not in (None, only):
            raise refusal(f"{flag} {value_of(flag)}", reason)
    if (options.arena_cache_size or 0) < 0:
        raise InputError(f"--arena-cache-size is {options.arena_cache_size}, but must be 0 or more")
