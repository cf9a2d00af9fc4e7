"""SRAM against cycles for both compilers, a panel for each model, as an SVG file."""

from __future__ import annotations

from html import escape
from itertools import product
from pathlib import Path

from ratios import pair
from rows import Row
from runs import Figures, Runner

from npuc.report.html.axes import Axis

_COLOURS = {"npuc": "#0072b2", "Vela": "#d55e00"}
_COLUMNS, _WIDTH, _HEIGHT, _TOP = 4, 250, 200, 60


def plot(runner: Runner, row: Row) -> str:
    panels: dict[str, dict[str, list[Figures]]] = {}
    for model, goal in product(row.models, row.goals):
        for compiler, figures in zip(_COLOURS, pair(runner, row, model, goal), strict=True):
            if figures:
                panels.setdefault(Path(model).stem, {}).setdefault(compiler, []).append(figures)
    width, height = _COLUMNS * _WIDTH, _TOP + -(-len(panels) // _COLUMNS) * _HEIGHT
    legend = "".join(f'<tspan dx="14" fill="{c}">● {name}</tspan>' for name, c in _COLOURS.items())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="system-ui, sans-serif" font-size="11" fill="#1c2430">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="16" y="24" font-size="15" font-weight="600">{row.system}{legend}</text>',
        '<text x="16" y="44">Thousands of estimated cycles against KiB of SRAM. Each line joins a '
        "compiler's size and speed modes; nearer the origin is better.</text>",
    ]
    for index, (name, lines) in enumerate(panels.items()):
        line, column = divmod(index, _COLUMNS)
        parts.append(f'<g transform="translate({column * _WIDTH} {_TOP + line * _HEIGHT})">')
        parts += [*_panel(name, lines), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _panel(name: str, lines: dict[str, list[Figures]]) -> list[str]:
    points = [figures for line in lines.values() for figures in line]
    x = Axis(1.1 * max(1, *(p.sram_bytes for p in points)) / 1024, 52, _WIDTH - 12)
    y = Axis(1.1 * max(1, *(p.cycles for p in points)) / 1000, _HEIGHT - 34, 22)
    parts = [f'<text x="{x.origin}" y="14" font-weight="600">{escape(name)}</text>']
    for at, label in x.ticks()[::2]:
        parts.append(f'<path d="M{at:.1f} {y.origin}V{y.end}" stroke="#e3e7ed"/>')
        parts.append(f'<text x="{at:.1f}" y="{y.origin + 14}" text-anchor="middle">{label}</text>')
    for at, label in y.ticks()[::2]:
        parts.append(f'<path d="M{x.origin} {at:.1f}H{x.end}" stroke="#e3e7ed"/>')
        parts.append(f'<text x="{x.origin - 5}" y="{at + 4:.1f}" text-anchor="end">{label}</text>')
    for compiler, line in lines.items():
        colour = _COLOURS[compiler]
        places = [(x.at(p.sram_bytes / 1024), y.at(p.cycles / 1000)) for p in line]
        path = "L".join(f"{px:.1f} {py:.1f}" for px, py in places)
        parts.append(f'<path d="M{path}" stroke="{colour}" stroke-width="2" fill="none"/>')
        parts += [
            f'<circle cx="{px:.1f}" cy="{py:.1f}" r="4" fill="{colour}"/>' for px, py in places
        ]
    return parts
