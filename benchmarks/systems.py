"""The systems that are measured, as both compilers know them."""

from __future__ import annotations

import csv
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
_ARMS_INI = Path(str(distribution("ethos-u-vela").locate_file("ethosu/config_files/Arm/vela.ini")))


class System(NamedTuple):
    """Vela's four settings. npuc gets the `bundled` target, or else one imported from them."""

    name: str
    accelerator: str
    ini: Path
    system_config: str
    memory_mode: str
    bundled: bool = False

    @property
    def vela_flags(self) -> list[str]:
        return [
            f"--config={self.ini}",
            f"--accelerator-config={self.accelerator}",
            f"--system-config={self.system_config}",
            f"--memory-mode={self.memory_mode}",
        ]

    def target(self, folder: Path) -> str:
        """What to give npuc. An imported target is written to `folder`."""
        if self.bundled:
            return self.name
        from npuc_ethosu.vela.ini import import_vela_ini

        path = folder / f"{self.name}.yaml"
        path.write_text(
            import_vela_ini(self.ini, self.accelerator, self.system_config, self.memory_mode),
            "utf-8",
        )
        return str(path)


def _arms() -> list[System]:
    u55, u65 = "Ethos_U55_High_End_Embedded", "Ethos_U65_High_End"
    bundled = [(f"ethos-u55-{macs}", "", u55, "Shared_Sram") for macs in (32, 64, 128, 256)]
    for name in "ethos-u65-256", "ethos-u65-512":
        bundled += [
            (name, "", u65, "Dedicated_Sram_384KB"),
            (name, "-shared-sram", u65, "Shared_Sram"),
        ]
    return [
        *(
            System(npu + suffix, npu, _ARMS_INI, *sections, True)
            for npu, suffix, *sections in bundled
        ),
        System("u85-flash", "ethos-u85-256", _ARMS_INI, "Ethos_U85_SYS_Flash_High", "Shared_Sram"),
    ]


def _boards() -> list[System]:
    table = SHARED / "boards" / "BOARDS.tsv"
    if not table.is_file():
        return []
    with table.open(newline="", encoding="utf-8") as file:
        return [
            System(
                row["board"],
                row["accelerator"],
                table.with_name(row["ini"]),
                row["system_config"],
                row["memory_mode"],
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


SYSTEMS = {system.name: system for system in (*_boards(), *_arms())}
