"""Names, text and numbers as C spells them. Whatever a user wrote comes out inert."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from npuc import registry
from npuc.ir import Array

# A model's header would hide these from anything that is built with its folder on the path.
_TAKEN_HEADERS = """alloca arm_mve assert complex ctype endian errno fcntl features fenv float
    inttypes iso646 limits locale malloc math memory newlib pthread reent sched setjmp signal
    stdalign stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string
    strings tgmath threads time uchar unistd wchar wctype"""
# The kernels' own names start with this. Each backend gives the prefixes of its driver's.
_KERNEL_PREFIX = "npuc"
# The source of a model with such a name would replace another model's self-test.
_TAKEN_SUFFIX = "_self_test"
_LONGEST_NAME = 80
_LINE_COLUMNS = 96


def _words(text: str) -> str:
    """C reserves names that start with an underscore, and C++ those with two in a row."""
    return "_".join(re.findall(r"[A-Za-z0-9]+", text))[:_LONGEST_NAME].rstrip("_")


def model_name(stem: str) -> str:
    """The prefix of a model's files and symbols: its file's stem, if C can spell that.

    Otherwise a checksum is added, so that stems which differ only in the rest stay distinct.
    """
    name = _words(stem)
    drivers = (p.lower() for b in registry.backends().values() for p in b.convention.c_prefixes)
    prefixes = (_KERNEL_PREFIX, *drivers)
    taken = name.lower() in _TAKEN_HEADERS.split() or name.lower().split("_")[0] in prefixes
    if taken or not name[:1].isalpha():
        name = f"model_{name}".rstrip("_")
    if name == stem and not name.lower().endswith(_TAKEN_SUFFIX):
        return name
    return f"{name}_{zlib.crc32(_encoded(stem)) & 0xFFFF:04x}"


def distinct_words(texts: Iterable[str]) -> list[str]:
    """Parts of names, one for each text, that differ even in capitals."""
    words: dict[str, str] = {}
    for position, text in enumerate(texts):
        word = _words(text) or "unnamed"
        while word.upper() in words:
            word += f"_{position}"
        words[word.upper()] = word
    return list(words.values())


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def comment(text: str) -> str:
    """What of `text` can neither end a comment nor splice a line."""
    return re.sub(r"[^A-Za-z0-9_ .,:;/+-]", "_", text[:_LONGEST_NAME])


def string(text: str) -> str:
    """A literal that holds `text` as UTF-8, cut to the length that every compiler accepts."""
    escaped = re.sub(
        rb"[^A-Za-z0-9_ .,:;/+#-]", lambda match: b"\\%03o" % match[0][0], _encoded(text)[:4095]
    )
    return f'"{escaped.decode()}"'


def number(value: float | np.number[Any]) -> str:
    if isinstance(value, int | np.integer):
        # The digits of the least integer are one too many for its type.
        return "INT64_MIN" if value == -(2**63) else str(int(value))
    if not math.isfinite(value):
        return f"({0.0 if math.isnan(value) else math.copysign(1, value)}f / 0.0f)"
    return f"{np.float32(value)!s}f"


def element_type(dtype: np.dtype[Any]) -> str:
    """What C lacks, such as float16, is held as raw words."""
    if dtype == np.float32:
        return "float"
    return f"{'' if dtype.kind == 'i' else 'u'}int{8 * min(dtype.itemsize, 8)}_t"


def initializer(array: Array) -> str:
    """The elements in braces, over several lines if they are many. C has no empty arrays."""
    flat = np.ascontiguousarray(array).ravel()
    if flat.dtype != np.float32 and flat.dtype.kind != "i":
        flat = flat.view(f"u{min(flat.itemsize, 8)}")
    if flat.dtype.kind == "u" and flat.itemsize == 8:
        texts = [f"{word}u" for word in flat.tolist()]
    else:
        plain = flat.dtype.kind != "f" and flat.itemsize < 8
        texts = list(map(str if plain else number, flat.tolist()))
    count = _LINE_COLUMNS // (max(map(len, texts), default=0) + 1)
    lines = [",".join(texts[start : start + count]) for start in range(0, len(texts), count)]
    if len(lines) > 1:
        return "{\n    " + ",\n    ".join(lines) + "\n}"
    return "{" + (lines[0] if lines else "0") + "}"


def render(package: str, templates: Mapping[str, str], **context: object) -> dict[str, bytes]:
    """Files by path, each from the template of that name in the package's `templates` folder."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        comment=comment,
        element_type=element_type,
        initializer=initializer,
        number=number,
        literal=string,
    )
    return {
        path: environment.get_template(f"{template}.j2").render(context).encode()
        for path, template in templates.items()
    }
