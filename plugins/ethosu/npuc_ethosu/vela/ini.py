"""Turns the `vela.ini` that a board's vendor ships into a target file."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from npuc.errors import InputError
from npuc.target import Target, load_target
from npuc.target.importing import Setting, parse_target, target_text
from npuc_ethosu.vela.sections import Ini, Section

# The name in a target of each of Vela's memory areas.
MEMORIES = {"Sram": "sram", "Dram": "dram", "OnChipFlash": "flash", "OffChipFlash": "flash"}

_PORTS = ("Axi0", "Axi1")
_MEMORY_KEYS = (
    "clock_scale",
    "ports_used",
    "burst_length",
    "read_latency",
    "write_latency",
    "max_reads",
    "max_writes",
)
_SYSTEM_KEYS = (
    "core_clock",
    "axi0_port",
    "axi1_port",
    *(f"{area}_{key}" for area in MEMORIES for key in _MEMORY_KEYS),
)
_MODE_KEYS = ("const_mem_area", "arena_mem_area", "cache_mem_area", "arena_cache_size")


class Family(NamedTuple):
    """What Vela assumes of a generation: its ports, and values for what is not given."""

    port_bytes: int
    address_bits: int
    system_config: str
    memory_mode: str
    latency: int = 0
    burst_bytes: int = 1
    limits_bursts: bool = False


_FAMILIES = {
    "ethos-u55": Family(8, 32, "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "ethos-u65": Family(16, 40, "Ethos_U65_Client_Server", "Dedicated_Sram_384KB"),
    "ethos-u85": Family(16, 40, "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB", 1, 64, True),
}


class Areas(NamedTuple):
    """Vela's names for the memories that hold each thing."""

    constants: str
    arena: str
    cache: str


class Board(NamedTuple):
    """An accelerator, by the name of a bundled target, with a system and a memory mode."""

    accelerator: str
    system: Section
    mode: Section

    @property
    def family(self) -> Family:
        return family_of(self.accelerator)

    @property
    def arena_cache_size(self) -> int | None:
        size = self.mode.settings.get("arena_cache_size")
        return size.size_bytes() if size else None

    @property
    def areas(self) -> Areas:
        constants, arena, cache = (self._area(key) for key in _MODE_KEYS[:3])
        if cache != "Sram":
            problem = f"cache_mem_area is on the port to {cache}, but must be Sram"
            raise InputError(f"{self.mode.where}: {problem}")
        if arena not in ("Sram", "Dram"):
            problem = f"arena_mem_area is on the port to {arena}, which is read-only"
            raise InputError(f"{self.mode.where}: {problem}")
        return Areas(constants, arena, cache)

    def entries(self) -> dict[str, Any]:
        """The keys of a target file, in which no memory has a size."""
        areas = self.areas
        layout = {"arena": MEMORIES[areas.arena], "constants": MEMORIES[areas.constants]}
        if areas.arena != areas.cache:
            layout["cache"] = "sram"
        memories = {MEMORIES[area]: self.memory(area) for area in reversed(areas)}
        memories["sram"] = {"size": None} | memories["sram"]
        entries: dict[str, Any] = {"extends": self.accelerator}
        if clock := self.system.settings.get("core_clock"):
            entries["clock"] = clock.frequency_hz()
        else:
            problem = f"there is no core_clock, so times are for the clock of {self.accelerator}"
            warnings.warn(f"{self.system.where}: {problem}", stacklevel=1)
        return entries | {"memories": memories, "memory_mode": layout}

    def target(self) -> Target:
        return parse_target(target_text(self.entries(), "From Vela."), Path(self.accelerator))

    def memory(self, area: str) -> dict[str, Any]:
        """An area's figures, as a target file gives them."""

        def read(key: str, parse: Callable[[Setting], Any], default: int) -> Any:
            setting = self.system.settings.get(f"{area.lower()}_{key}")
            return parse(setting) if setting else default

        family = self.family
        scale = read("clock_scale", lambda s: s.real(1e-4, 16), 1)
        ports = max(1, read("ports_used", lambda s: s.integer(0, 16), 1))
        memory = {"bytes_per_cycle": float(family.port_bytes * ports * scale)}
        for key in ("read_latency", "write_latency"):
            memory[key] = read(key, lambda s: s.memory_value("read_latency"), family.latency)
        memory["burst_bytes"] = read(
            "burst_length", lambda s: s.memory_value("burst_bytes"), family.burst_bytes
        )
        for key in ("max_reads", "max_writes") if family.limits_bursts else ():
            memory[key] = ports * max(1, read(key, lambda s: s.integer(0, 4096), 1))
        return memory

    def _area(self, key: str) -> str:
        port = self.mode.settings.get(key)
        name = port.choice("port", _PORTS) if port else _PORTS[0]
        area = self.system.settings.get(f"{name.lower()}_port")
        return area.choice("memory", MEMORIES) if area else "Sram"


def family_of(accelerator: str) -> Family:
    family = _FAMILIES.get(accelerator[: len("ethos-u55")])
    if family is None:
        raise InputError(f"a vela.ini describes an Ethos-U, and {accelerator} is not one")
    return family


def system_section(ini: Ini, name: str | None) -> Section:
    return ini.section("System_Config", name, "--system-config", _SYSTEM_KEYS)


def mode_section(ini: Ini, name: str | None) -> Section:
    return ini.section("Memory_Mode", name, "--memory-mode", _MODE_KEYS)


def import_vela_ini(
    path: Path, accelerator: str, system_config: str | None = None, memory_mode: str | None = None
) -> str:
    """A target file's text. A section need not be named if it is the only one of its kind."""
    accelerator = load_target(accelerator).name
    family_of(accelerator)
    ini = Ini([path])
    board = Board(accelerator, system_section(ini, system_config), mode_section(ini, memory_mode))
    entries = board.entries()
    memories, layout, size = entries["memories"], entries["memory_mode"], board.arena_cache_size
    if size is not None and layout["constants"] == "sram":
        # This size leaves the constants out, so they get a memory of their own, as in Vela.
        memories["flash"], layout["constants"] = board.memory("Sram"), "flash"
    memories["sram"]["size"] = size
    sections = f"System_Config.{board.system.name}", f"Memory_Mode.{board.mode.name}"
    comment = f"Imported from {path.name!r}: {sections[0]!r} with {sections[1]!r}."
    text = target_text(entries, comment)
    parse_target(text, path.with_name(f"{path.name} (imported)"))
    return text
