"""Turns the `vela.ini` that a board's vendor ships into a target file."""

from __future__ import annotations

import configparser
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from npuc.errors import InputError
from npuc.target import load_target
from npuc.target.importing import Setting, parse_target, read_settings, target_text

_Section = dict[str, Setting]

_MOST_INHERITED = 32
_PORT_BYTES = {"ethos-u55": 8, "ethos-u65": 16}  # the width of an AXI port
_PORTS = ("Axi0", "Axi1")
_MEMORIES = {"Sram": "sram", "Dram": "dram", "OnChipFlash": "flash", "OffChipFlash": "flash"}
_MEMORY_KEYS = (
    "clock_scale",
    "ports_used",
    "burst_length",
    "read_latency",
    "write_latency",
    "max_reads",
    "max_writes",
)
_KEYS = {
    "System_Config": (
        "core_clock",
        "axi0_port",
        "axi1_port",
        *(f"{area}_{key}" for area in _MEMORIES for key in _MEMORY_KEYS),
    ),
    "Memory_Mode": ("const_mem_area", "arena_mem_area", "cache_mem_area", "arena_cache_size"),
}


def import_vela_ini(
    path: Path, accelerator: str, system_config: str | None = None, memory_mode: str | None = None
) -> str:
    """A target file's text. A section need not be named if it is the only one of its kind."""
    accelerator = load_target(accelerator).name
    port_bytes = _PORT_BYTES.get(accelerator[: len("ethos-u55")])
    if port_bytes is None:
        raise InputError(f"a vela.ini describes an Ethos-U55 or U65, and {accelerator} is neither")
    ini = _Ini(path)
    system_name, system = ini.section("System_Config", system_config, "--system-config")
    mode_name, mode = ini.section("Memory_Mode", memory_mode, "--memory-mode")
    if "core_clock" not in system:
        raise InputError(f"{ini.where(system_name)}: [{system_name}] has no core_clock")

    constants, arena, cache = _areas(system, mode, ini.where(mode_name))
    memories = {
        _MEMORIES[area]: _memory(system, area, port_bytes) for area in (cache, arena, constants)
    }
    layout = {"arena": _MEMORIES[arena], "constants": _MEMORIES[constants]}
    if arena != cache:
        layout["cache"] = "sram"
    if size := mode.get("arena_cache_size"):
        if constants == "Sram":
            # This size leaves the constants out, so they get a memory of their own, as in Vela.
            memories["flash"], layout["constants"] = dict(memories["sram"]), "flash"
        memories["sram"] = {"size": size.size_bytes()} | memories["sram"]

    entries = {
        "extends": accelerator,
        "clock": system["core_clock"].frequency_hz(),
        "memories": memories,
        "memory_mode": layout,
    }
    text = target_text(entries, f"Imported from {path.name!a}: {system_name!a} with {mode_name!a}.")
    parse_target(text, path.with_name(f"{path.name} (imported)"))
    return text


def _areas(system: _Section, mode: _Section, where: str) -> tuple[str, str, str]:
    """Vela's names for the memories of the constants, the arena and the cache."""

    def area(key: str) -> str:
        port = mode[key].choice("port", _PORTS) if key in mode else _PORTS[0]
        setting = system.get(f"{port.lower()}_port")
        return setting.choice("memory", _MEMORIES) if setting else "Sram"

    constants, arena, cache = area("const_mem_area"), area("arena_mem_area"), area("cache_mem_area")
    if cache != "Sram":
        raise InputError(f"{where}: cache_mem_area is on the port to {cache}, but must be Sram")
    if arena not in ("Sram", "Dram"):
        raise InputError(f"{where}: arena_mem_area is on the port to {arena}, which is read-only")
    return constants, arena, cache


def _memory(system: _Section, area: str, port_bytes: int) -> dict[str, Any]:
    def read(key: str, parse: Callable[[Setting], Any], vela_default: int) -> Any:
        setting = system.get(f"{area.lower()}_{key}")
        return parse(setting) if setting else vela_default

    scale = read("clock_scale", lambda s: s.real(1e-4, 16), 1)
    ports = max(1, read("ports_used", lambda s: s.integer(0, 16), 1))
    return {
        "bytes_per_cycle": float(port_bytes * ports * scale),
        "read_latency": read("read_latency", lambda s: s.memory_value("read_latency"), 0),
        "write_latency": read("write_latency", lambda s: s.memory_value("write_latency"), 0),
        "burst_bytes": read("burst_length", lambda s: s.memory_value("burst_bytes"), 1),
    }


class _Ini:
    def __init__(self, path: Path) -> None:
        self._path = path
        # To configparser an indented line continues a value, which no setting here has need of.
        # It also takes quadratic time over a long run of spaces.
        self._lines = [" ".join(line.split()) for line in read_settings(path).splitlines()]
        self._numbers = _line_numbers(self._lines)
        self._parser = configparser.ConfigParser(
            interpolation=None, inline_comment_prefixes=(";", "#")
        )
        try:
            self._parser.read_file(self._lines)
        except configparser.DuplicateOptionError as error:
            raise InputError(f"{path}:{error.lineno}: duplicate key {error.option!r}") from error
        except configparser.DuplicateSectionError as error:
            raise InputError(f"{path}:{error.lineno}: a second {error.section!r}") from error
        except configparser.MissingSectionHeaderError as error:
            problem = f"{error.line[:60]!r} stands before any [section]"
            raise InputError(f"{path}:{error.lineno}: {problem}") from error
        except configparser.ParsingError as error:
            line = error.errors[0][0]
            problem = f"expected key=value or [section], not {self._lines[line - 1][:60]!r}"
            raise InputError(f"{path}:{line}: {problem}") from error

    def section(self, kind: str, name: str | None, option: str) -> tuple[str, _Section]:
        """The full name of the chosen section, and its keys with those that it inherits."""
        names = {
            section[len(kind) + 1 :]: section
            for section in self._parser.sections()
            if section.lower().startswith(f"{kind.lower()}.")
        }
        if not names:
            raise InputError(f"{self._path} has no [{kind}.<name>] section")
        if name is None and len(names) > 1:
            raise InputError(f"{self._path}: choose a {kind} with {option}: {', '.join(names)}")
        short = (name or next(iter(names))).removeprefix(f"{kind}.")
        chosen = names[Setting(short, option, str(self._path)).choice(kind, names)]

        entries = self._entries(chosen, kind)
        chain = [chosen]
        while inherit := entries.pop("inherit", None):
            parent = inherit.choice("section", self._parser.sections())
            if parent in chain:
                raise inherit.error(f"'inherit' goes round: {' -> '.join([*chain, parent])}")
            if len(chain) == _MOST_INHERITED:
                raise inherit.error(f"more than {_MOST_INHERITED} sections inherit from each other")
            chain.append(parent)
            entries = self._entries(parent, kind) | entries
        return chosen, entries

    def where(self, section: str, key: str | None = None) -> str:
        """The file and line of a section or one of its keys."""
        line = self._numbers.get((section, key)) or self._numbers.get((section, None), 1)
        return f"{self._path}:{line}"

    def _entries(self, section: str, kind: str) -> _Section:
        entries = {}
        known = {key.lower(): key for key in (*_KEYS[kind], "inherit")}
        for key, value in self._parser.items(section, raw=True):
            if key in known:
                entries[key] = Setting(value.strip("\"'"), key, self.where(section, key))
            elif key not in self._parser.defaults():
                Setting(key, key, self.where(section, key)).choice("key", known.values())
        return entries


def _line_numbers(lines: list[str]) -> dict[tuple[str, str | None], int]:
    """Where each section and each of its keys stands, which configparser does not keep."""
    numbers: dict[tuple[str, str | None], int] = {}
    section = ""
    for number, line in enumerate(lines, start=1):
        if header := re.match(r"\[([^]]+)\]", line):
            section = header[1]
        key = None if header else re.split("[=:]", line, maxsplit=1)[0].strip().lower()
        numbers.setdefault((section, key), number)
    return numbers
