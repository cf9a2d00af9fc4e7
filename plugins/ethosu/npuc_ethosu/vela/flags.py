"""What the `npuc` command offers to those who come from Vela. This loads on every start."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from npuc.backend import TargetImporter

_IMPORT_INI = "a target file, which 'npuc targets --vela-ini' writes"
_EQUIVALENTS = {
    "--accelerator-config": "-t",
    "--arena-cache-size": "--sram",
    "--config": _IMPORT_INI,
    "--memory-mode": f"a name from 'npuc targets', or {_IMPORT_INI}",
    "--optimise": "--optimize speed or --optimize size",
    "--output-dir": "-o",
    "--system-config": _IMPORT_INI,
}


def option_hint(flag: str) -> str | None:
    """What to type in place of one of Vela's flags."""
    return f"{flag} is Vela's option; use {_EQUIVALENTS[flag]}" if flag in _EQUIVALENTS else None


def _convert(path: Path, accelerator: str, values: Mapping[str, str | None]) -> str:
    from npuc_ethosu.vela.ini import import_vela_ini

    return import_vela_ini(path, accelerator, values["--system-config"], values["--memory-mode"])


INI_IMPORTER = TargetImporter(
    flag="--vela-ini",
    tool="Vela",
    help="Print a target file for the accelerator NAME on the board that FILE describes.",
    convert=_convert,
    options={
        "--system-config": "The System_Config section to import.",
        "--memory-mode": "The Memory_Mode section to import.",
    },
    suffixes=(".ini",),
    example="ethos-u55-128",
)
