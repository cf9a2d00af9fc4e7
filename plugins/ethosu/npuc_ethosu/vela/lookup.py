"""Finds the ini files and the sections that a command line names, as Vela does."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from npuc.errors import InputError
from npuc_ethosu.vela.arguments import DEFAULT
from npuc_ethosu.vela.ini import Board, family_of, mode_section, system_section
from npuc_ethosu.vela.sections import Ini

_ARMS_FILE = "Arm/vela.ini"


def config_folder() -> Path:
    """Where Vela's package keeps ini files. Vendors tell their users to add theirs."""
    spec = find_spec("ethosu")
    roots = spec.submodule_search_locations if spec else None
    folders = [Path(each, "config_files") for each in roots or ()]
    for folder in filter(Path.is_dir, folders):
        return folder
    raise InputError(f"{_ARMS_FILE} comes with the package ethos-u-vela, which is not installed")


def find_config(name: str) -> Path:
    """`Vendor/file.ini` is in Vela's package, or failing that a path like any other."""
    path = Path(os.path.expanduser(name))
    if len(path.parts) == 2 and not path.is_absolute() and not name.startswith("."):
        packaged = config_folder() / path
        if os.path.isfile(packaged):
            return packaged
    return path


def find_board(accelerator: str, files: Sequence[Path], system: str, mode: str) -> Board:
    """A section that is not named is Vela's default for the accelerator, from Arm's own file."""
    family = family_of(accelerator)
    arms = Ini([find_config(_ARMS_FILE)]) if not files or DEFAULT in (system, mode) else None
    given = Ini(files) if files else arms

    def source(flag: str, name: str, default: str) -> tuple[Ini, str]:
        ini = arms if name == DEFAULT else given
        assert ini is not None
        if name == DEFAULT:
            problem = f"there is no {flag}, so {default} of {_ARMS_FILE} is used"
            warnings.warn(f"{problem}, which may not suit the board", stacklevel=1)
        return ini, default if name == DEFAULT else name

    return Board(
        accelerator,
        system_section(*source("--system-config", system, family.system_config)),
        mode_section(*source("--memory-mode", mode, family.memory_mode)),
    )
