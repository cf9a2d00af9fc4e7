"""Sizes and frequencies as people write them."""

from __future__ import annotations

import re
from fractions import Fraction

from npuc.errors import InputError

_QUANTITY = re.compile(
    r"\+?(?:0x(?P<hex>[0-9a-f]{1,16})|(?P<decimal>(?:\d{1,20}\.?|\d{0,20}\.\d{1,20})(?:e[+-]?\d\d?)?))"
    r"\s*(?P<unit>[a-z]*)",
    re.ASCII,
)

# KB is 1024 bytes, as in linker scripts and microcontroller data sheets.
_BYTE_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmg", start=1)
    for suffix in ("", "b", "ib")
}
_HERTZ_UNITS = {"": 1, "hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}


def parse_size(text: str) -> int:
    """The bytes in `262144`, `0x40000`, `256KiB`, `256 kb` or `0.25M`."""
    size = _quantity(text, _BYTE_UNITS)
    if size is None:
        raise InputError(f"{text!r} is not a size; write it like 262144, 0x40000 or 256KiB")
    if size.denominator != 1 and text.strip()[-1].isdigit():
        raise InputError(f"{text!r} is not a whole number of bytes; add a unit such as KiB")
    return int(size)


def parse_frequency(text: str) -> int:
    """The hertz in `500000000`, `500e6` or `500MHz`."""
    hertz = _quantity(text, _HERTZ_UNITS)
    if hertz is None:
        raise InputError(f"{text!r} is not a frequency; write it like 500MHz or 500e6")
    if hertz < 10_000:
        raise InputError(f"{text!r} is too slow for a clock; give the unit, as in 500MHz")
    return round(hertz)


def format_frequency(hertz: int) -> str:
    """A frequency that `parse_frequency` reads back exactly."""
    return f"{hertz // 10**6}MHz" if hertz % 10**6 == 0 else f"{hertz}Hz"


def _quantity(text: str, units: dict[str, int]) -> Fraction | None:
    match = _QUANTITY.fullmatch(" ".join(text.lower().replace("_", "").split()))
    if match is None or match["unit"] not in units:
        return None
    number = Fraction(int(match["hex"], 16)) if match["hex"] else Fraction(match["decimal"])
    quantity = number * units[match["unit"]]
    return quantity if quantity < 2**63 else None
