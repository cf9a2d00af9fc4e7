"""Prints docs/operators.md, from the lowerings and the rules that they check."""

from __future__ import annotations

from collections.abc import Iterable

from npuc_ethosu.arch import architecture
from npuc_ethosu.lower.catalogue import GENERAL_RULES, all_lowerings
from npuc_ethosu.lower.ops import float_moves
from npuc_ethosu.lower.ops.float_islands import ELEMENTWISE
from npuc_ethosu.lower.rules import Lowering, Rule

_GENERATIONS = {"u55": "ethos-u55-128", "u65": "ethos-u65-256", "u85": "ethos-u85-256"}

_PAGE = """\
# Operators on Ethos-U

`make docs` generates this page from the rules that the compiler applies.

An operator goes to the NPU only where the result equals the CPU's, bit for bit. Any other stays on
the CPU, and `npuc compile` names its [rule](#rules), the value found, the limit and what to change.
`--require-npu` makes that a failure. A rule holds for every generation unless it names one, and
any batch size and rank is taken.

## Operators

The types are those of the operator's main input. The general rules apply as well as its own. Where
two rows fit, the one that names the generation holds.

{operators}

## Patterns

Some operators go to the NPU only together. The report gives the pattern's name.

| pattern | operators | on the NPU |
| --- | --- | --- |
| `float-island` | DEQUANTIZE or CAST of an 8-bit tensor, elementwise float operators with \
constants, then QUANTIZE | One table, or as DIV where the constants differ. No float is stored. \
From int16, only what equals a clamp or one product. |
| `float-island` | In such an island, float operators that only move or select values | The same \
operator on the integers. One that compares needs at most 512 different floats, \
or a table that rises. |
| `float-island` | A float DIV of two dequantized 8-bit tensors, then QUANTIZE | A table of \
multipliers and a product, checked for all 65536 pairs of inputs. |
| `index-arithmetic` | ARG_MAX, ARG_MIN or a CAST to int32, then int32 arithmetic, views, SUM, \
CAST, and float islands on a result with a range of at most 256 | Elementwise operations, since \
the range is known. |
| `threshold` | Comparisons of one tensor with constants, logical operators, then SELECT | As \
SELECT. No bool is stored. The U85 needs no such pattern. |

The elementwise operators of a float island are {island}.

Those that move or select are {moves}.

## Rules

### General rules

{general}

### Rules of some operators

{specific}
"""


def manual() -> str:
    operators = (
        (
            kind,
            _generations(lowering),
            ", ".join(map(str, lowering.types)),
            lowering.method,
            ", ".join(f"`{rule.name}`" for rule in lowering.rules),
        )
        for lowering in all_lowerings()
        for kind in lowering.kinds
    )
    rows = sorted(operators, key=lambda row: row[0])
    return _PAGE.format(
        operators=_table(("operator", "on", "types", "on the NPU", "rules"), rows),
        island=", ".join(sorted(ELEMENTWISE)),
        moves=", ".join(sorted(float_moves.KINDS)),
        general=_rules(GENERAL_RULES),
        specific=_rules(sorted({rule for each in all_lowerings() for rule in each.rules})),
    )


def _generations(lowering: Lowering) -> str:
    has_it = [
        name.upper()
        for name, accelerator in _GENERATIONS.items()
        if lowering.holds_with(architecture(accelerator).limits)
    ]
    return "all" if len(has_it) == len(_GENERATIONS) else ", ".join(has_it)


def _rules(rules: Iterable[Rule]) -> str:
    rows = (
        (f"`{name}`", _sentence(f"{subject} must be {limit}"), _sentence(remedy))
        for name, subject, limit, remedy in rules
    )
    return _table(("rule", "limit", "what to change"), rows)


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = heading, ("---",) * len(heading), *rows
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    print(manual(), end="")
