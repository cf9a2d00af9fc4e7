"""The target's further memories for weights, as the C names them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from npuc.emit.spelling import distinct_words

if TYPE_CHECKING:
    from npuc.compilation import Compilation


class Home(NamedTuple):
    """`word` is the memory's part of C names, and `size_bytes` what the model has there."""

    word: str
    size_bytes: int
    is_copied: bool


def homes(compilation: Compilation) -> dict[str, Home]:
    listed = compilation.target.weight_memories
    words = distinct_words(each.memory for each in listed)
    return {
        each.memory: Home(
            word.upper(), compilation.weight_bytes.get(each.memory, 0), each.is_copied
        )
        for each, word in zip(listed, words, strict=True)
    }
