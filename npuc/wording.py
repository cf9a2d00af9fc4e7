"""Figures put into words, the same way on the terminal and on the HTML page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npuc.ir import Op


def printable(text: str) -> str:
    """Names come from the user's files, and must not break a line or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def short_name(name: str, most: int = 40) -> str:
    """Converters join the names of fused operators with `;`, and put the telling part last."""
    if len(name) <= most:
        return name
    last = name.rpartition(";")[2]
    return "..." + (last if 8 < len(last) <= most - 3 else name[3 - most :])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rounded_size(size_bytes: float) -> str:
    if size_bytes < 1024:
        return f"{size_bytes:.0f} B"
    if size_bytes < 1024**2:
        return f"{size_bytes / 1024:.1f} KiB"
    return f"{size_bytes / 1024**2:.2f} MiB"


def exact_size(size_bytes: int) -> str:
    rounded = f" ({rounded_size(size_bytes)})" if size_bytes >= 1024 else ""
    return count(size_bytes, "byte") + rounded


def duration(milliseconds: float) -> str:
    decimals = 4 if milliseconds < 0.01 else 3 if milliseconds < 1 else 2
    return f"{milliseconds:,.{decimals}f} ms"


def frequency(hertz: int) -> str:
    return f"{hertz / 1e6:g} MHz" if hertz < 1e9 else f"{hertz / 1e9:g} GHz"


def memory_title(name: str) -> str:
    return name.upper() if name.endswith("ram") else name.capitalize()


def target_title(target: Mapping[str, Any]) -> str:
    """A described target's name, with its accelerators where the name does not give them."""
    named = [use["accelerator"] for use in target["backends"] if "accelerator" in use]
    unsaid = [str(accelerator) for accelerator in named if str(accelerator) not in target["name"]]
    return f"{target['name']} ({', '.join(unsaid)})" if unsaid else str(target["name"])


def operator_title(op: Op) -> str:
    """An operator as its user knows it."""
    if op.sources:
        return f"{op.sources[0].kind} {op.sources[0].name!r}"
    return f"{op.kind} {op.output.name!r}" if op.outputs else op.kind


def operator_number(op: Mapping[str, Any]) -> str:
    """`#7` in the main subgraph, and `#2.7` in subgraph 2."""
    return f"#{op['subgraph']}.{op['position']}" if op["subgraph"] else f"#{op['position']}"


def tally(kinds: Iterable[str], most: int = 6) -> str:
    """Such as `3 CONV_2D, 1 SOFTMAX`."""
    counts = Counter(kinds).most_common()
    others = sum(number for _, number in counts[most:])
    listed = ", ".join(f"{number:,} {kind}" for kind, number in counts[:most])
    return f"{listed} and {count(others, 'other')}" if others else listed


def some(items: list[str], most: int) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
