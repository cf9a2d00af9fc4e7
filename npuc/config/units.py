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

# As npuc prints sizes. Before a unit such as MiB, a comma might be a decimal point instead.
_GROUPED_BYTES = re.compile(r"\s*[1-9]\d{0,2}(,\d{3})+\s*(bytes)?\s*", re.ASCII)

# KB is 1024 bytes, as in linker scripts and microcontroller data sheets.
_BYTE_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmg", start=1)
    for suffix in ("", "b", "ib", "byte", "bytes")
}
_HERTZ_UNITS = {
    prefix + suffix: 1000**power
    for power, prefix in enumerate(["", "k", "m", "g"])
    for suffix in ("", "hz")
}


def parse_size(text: str) -> int:
    """The bytes in `262144`, `262,144`, `0x40000`, `256KiB`, `256 kb` or `0.25M`."""
    grouped = _GROUPED_BYTES.fullmatch(text)
    size = _quantity(text.replace(",", "") if grouped else text, _BYTE_UNITS)
    if size is None:
        raise InputError(f"{text!r} is not a size; write it like 262144, 0x40000 or 256KiB")
    # In much of the world, 256.000 is how 256000 is written.
    if (size.denominator != 1 and text.strip()[-1].isdigit()) or text.endswith(".000"):
        raise InputError(f"{text!r} has a decimal point but no unit; drop it, or add one like KiB")
    return int(size)


def parse_frequency(text: str) -> int:
    """The hertz in `500000000`, `500e6` or `500MHz`."""
    hertz = _quantity(text, _HERTZ_UNITS)
    if hertz is None:
        raise InputError(f"{text!r} is not a frequency; write it like 500MHz or 500e6")
    if hertz < 10_000:
        raise InputError(f"{text!r} is too slow for a clock; give the unit, as in 500MHz")
    return round(hertz)


def parse_number(text: str) -> int | float | None:
    """The value of `128`, `0x80`, `.5` or `5e-1`, as an int if it is whole; None for other text."""
    number = _quantity(text, {"": 1})
    if number is None:
        return None
    return int(number) if number.denominator == 1 else float(number)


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
