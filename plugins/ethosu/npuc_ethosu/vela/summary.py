"""Vela's summary, as a CSV with its columns and as text with its labels. Scripts parse both."""

from __future__ import annotations

import argparse
import csv
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from npuc.compilation import Compilation
from npuc_ethosu.vela.figures import Figures
from npuc_ethosu.vela.ini import Board

_KIB, _MIB, _GIB = 1 << 10, 1 << 20, 1 << 30
# What the CSV and the text call each area.
_AREAS = {
    "Sram": ("sram", "SRAM"),
    "Dram": ("dram", "DRAM"),
    "OnChipFlash": ("on_chip_flash", "On-chip Flash"),
    "OffChipFlash": ("off_chip_flash", "Off-chip Flash"),
}


class Summary(NamedTuple):
    compilation: Compilation
    board: Board
    figures: Figures
    network: str
    arena_cache_size: int | None

    @property
    def accelerator(self) -> str:
        return self.board.accelerator.title().replace("-", "_")

    @property
    def seconds(self) -> float:
        return self.figures.cycles.total / self.compilation.target.clock_hz

    @property
    def rate(self) -> float:
        """Inferences a second."""
        return 1 / self.seconds if self.seconds else math.nan

    @property
    def tops(self) -> float:
        return 2 * self.figures.macs * self.rate / 1e12

    def bandwidth(self, area: str) -> float:
        """In GiB/s. As in Vela, an area on neither port has that of one port at the NPU's clock."""
        areas, per_cycle = self.board.areas, self.board.family.port_bytes
        ports = [self.board.system.settings.get(f"axi{port}_port") for port in (0, 1)]
        if area == self.figures.constants_area:
            area = areas.constants
        if area in areas or area.lower() in [port.text.lower() for port in ports if port]:
            per_cycle = self.board.memory(area)["bytes_per_cycle"]
        return per_cycle * self.compilation.target.clock_hz / _GIB

    def row(self) -> dict[str, Any]:
        figures, board, size = self.figures, self.board, self.arena_cache_size
        columns = {area: column for area, (column, _) in _AREAS.items()}
        row = {
            "experiment": "default",
            "network": self.network,
            "accelerator_configuration": self.accelerator,
            "system_config": board.system.name,
            "memory_mode": board.mode.name,
            "core_clock": float(self.compilation.target.clock_hz),
            "arena_cache_size": (1 << board.family.address_bits if size is None else size) / _KIB,
            **{f"{column}_bandwidth": self.bandwidth(area) for area, column in columns.items()},
            "weights_storage_area": _AREAS[figures.constants_area][1],
            "feature_map_storage_area": _AREAS[board.areas.arena][1],
            "inferences_per_second": self.rate,
            "batch_size": 1,
            "inference_time": self.seconds,
            "passes_before_fusing": figures.passes,
            "passes_after_fusing": figures.fused_passes,
            **{f"{c}_memory_used": figures.used_bytes[area] / _KIB for area, c in columns.items()},
            "total_original_weights": figures.original_weight_bytes,
            "total_npu_encoded_weights": figures.encoded_weight_bytes,
        }
        for area, column in columns.items():
            for purpose in ("feature_map", "weight"):
                for way in ("read", "write"):
                    row[f"{column}_{purpose}_{way}_bytes"] = figures.bytes_of(area, purpose, way)
            row[f"{column}_total_bytes"] = figures.bytes_of(area)
        cycles = figures.cycles
        return row | {
            "nn_macs": figures.macs,
            "nn_tops": self.tops,
            "cycles_npu": round(cycles.npu),
            **{f"cycles_{c}_access": round(cycles.access[area]) for area, c in columns.items()},
            "cycles_total": cycles.total,
        }

    def lines(self, options: argparse.Namespace) -> Iterator[str]:
        figures = self.figures
        active = {area: label for area, (_, label) in _AREAS.items() if figures.bytes_of(area)}
        yield from ("", f"Network summary for {self.network}")
        yield f"{'Accelerator configuration':33}{self.accelerator:>20}"
        yield f"{'System configuration':33}{self.board.system.name:>20}"
        yield f"{'Memory mode':33}{self.board.mode.name:>20}"
        yield _line("Accelerator clock", self.compilation.target.clock_hz // 10**6, "MHz")
        for area, label in active.items():
            yield _line(f"Design peak {label} bandwidth", self.bandwidth(area), "GB/s")
        yield ""
        for area, (_, label) in _AREAS.items():
            if figures.used_bytes[area]:
                yield _line(f"Total {label} used", figures.used_bytes[area] / _KIB, "KiB")
        yield from ("", *self._operator_lines(options.show_cpu_operations), "")
        for area, label in active.items():
            yield from (*self._traffic_lines(area, f"{label} bandwidth"), "")
        if options.verbose_weights:
            yield _line("Original Weights Size", figures.original_weight_bytes / _KIB, "KiB")
            yield _line("NPU Encoded Weights Size", figures.encoded_weight_bytes / _KIB, "KiB")
            yield ""
        yield _line("Neural network macs", figures.macs, "MACs/batch")
        if options.verbose_cycle_estimate:
            yield from self._cycle_lines()
        yield ""

    def _operator_lines(self, in_full: bool) -> Iterator[str]:
        report = self.compilation.report
        placed = [each for each in report["operators"] if each["on"] != "removed"]
        for device in ("CPU", "NPU"):
            here = [each for each in placed if each["on"] == device.lower()]
            yield f"{device} operators = {len(here)} ({len(here) / max(len(placed), 1):4.1%})"
            for each in here if in_full else ():
                cause = each["fallback"]
                why = "" if cause is None else f" ({report['fallbacks'][cause]['reason']})"
                yield f"   {device}: {each['kind']} = {each['name']}{why}"

    def _traffic_lines(self, area: str, label: str) -> Iterator[str]:
        moved = self.figures.bytes_of
        total = moved(area) / _MIB
        yield _line(f"Average {label}", total * self.rate / 1000, "GB/s")
        yield _line(f"Input   {label}", moved(area, "feature_map", "read") / _MIB, "MB/batch")
        yield _line(f"Weight  {label}", moved(area, "weight") / _MIB, "MB/batch")
        yield _line(f"Output  {label}", moved(area, "feature_map", "write") / _MIB, "MB/batch")
        yield _line(f"Total   {label}", total, "MB/batch")
        yield f"Total   {label:25} per input {total:9.2f} MB/inference (batch size 1)"

    def _cycle_lines(self) -> Iterator[str]:
        cycles = self.figures.cycles
        yield from ("", "Info: These are npuc's estimates. They do not compare with Vela's.", "")
        yield from (_line("Network Tops/s", self.tops, "Tops/s"), "")
        yield _line("NPU cycles", round(cycles.npu), "cycles/batch")
        for area, (_, label) in _AREAS.items():
            yield _line(f"{label} Access cycles", round(cycles.access[area]), "cycles/batch")
        yield from (_line("Total cycles", cycles.total, "cycles/batch"), "")
        time = f"{self.seconds * 1000:7.2f} ms, {self.rate:7.2f} inferences/s"
        yield f"{'Batch Inference time':34}{time} (batch size 1)"


def csv_bytes(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], ending: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=ending)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _cell(value: Any) -> Any:
    """A spreadsheet would take a name that starts with one of these for a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def _line(label: str, value: float, unit: str) -> str:
    return f"{label:41}{value:{'12d' if isinstance(value, int) else '12.2f'}} {unit}"
