"""JSON with one record a line, which suits readers and diffs, and is quick to write."""

from __future__ import annotations

import json
from typing import Any


def json_text(document: dict[str, Any], depth: int) -> bytes:
    """An object in a list takes one line, unless fewer than `depth` lists hold it."""
    return f"{_lay_out(document, depth, '')}\n".encode()


def _lay_out(item: Any, depth: int, indent: str) -> str:
    inner = f"{indent}  "
    if depth and item and isinstance(item, dict):
        lines = (
            f"{json.dumps(key)}: {_lay_out(value, depth, inner)}" for key, value in item.items()
        )
        return f"{{\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}}}"
    if item and isinstance(item, list) and isinstance(item[0], dict):
        lines = (_lay_out(entry, depth - 1, inner) for entry in item)
        return f"[\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}]"
    return json.dumps(item)
