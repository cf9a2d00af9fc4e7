"""Compiles a model again in the ways that may help it, so that a report can give true figures."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from npuc.compilation import Compilation
from npuc.config.target import SRAM
from npuc.driver.compiler import compile
from npuc.errors import NpucError
from npuc.ir.cuts import Cut
from npuc.report.html.advice import MOST_OPERATORS, Alternative

_SIZE = "The least SRAM with the whole input in memory. --sram gives the points between."
_STREAM = "For the generated C alone, which then asks for its input row by row."
_CUT = "Your own code then does the part that is cut off."
_WORTH_STREAMING_BYTES = 1024


def alternatives(compilation: Compilation) -> Iterator[Alternative]:
    """Each costs a compile, so only those are tried that could change something."""
    if len(compilation.report["operators"]) > MOST_OPERATORS:
        return
    if compilation.regions and compilation.sizes.get(SRAM):
        yield from _smaller(compilation)
    if suggested := compilation.report.get("suggested_cut"):
        cut = Cut(**suggested)
        options = {"cut_after": cut.after, "cut_before": cut.before}
        if shorter := _again(compilation, optimize=compilation.goal, **options):
            yield Alternative(str(cut), shorter.report["summary"], _CUT)


def _smaller(compilation: Compilation) -> Iterator[Alternative]:
    """One compile gives both figures, as the .tflite of a streamed model takes its input whole."""
    is_smallest, is_streamed = compilation.goal == "size", _is_streamed(compilation)
    streams = is_streamed or _may_stream(compilation)
    if is_smallest and (compilation.for_c or not streams):
        return
    smallest = _again(compilation, optimize="size", stream_input=streams)
    if smallest and not is_smallest:
        yield Alternative("--optimize size", smallest.report["summary"], _SIZE)
    if smallest and _is_streamed(smallest):
        figures = smallest.report["summary"] | smallest.report["c"]
        yield Alternative("--optimize size --stream-input", figures, _STREAM)


def _is_streamed(compilation: Compilation) -> bool:
    feed = compilation.in_one_arena.feed
    return feed is not None and feed.obstacle is None


def _may_stream(compilation: Compilation) -> bool:
    params = compilation.module.main.params
    is_large = bool(params) and params[0].type.size_bytes >= _WORTH_STREAMING_BYTES
    return is_large and compilation.target.layout.arena == SRAM


def _again(compilation: Compilation, **options: Any) -> Compilation | None:
    """None if that fails. The source has been cut already."""
    target = replace(compilation.target, cut_after=(), cut_before=())
    with warnings.catch_warnings(action="ignore"):
        try:
            return compile(compilation.source, target, **options)
        except NpucError:
            return None
