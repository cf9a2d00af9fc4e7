"""Measure npuc beside Vela, and print the results as Markdown.

Both compile the same models, and `npuc.inspection.inspect` measures what both wrote. The exit
status is 1 if npuc fails to compile or verify a model; a missed bound is only marked.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rows import CNNS, CORPUS, GENERATED, MODELS, ROWS, USUAL, Row
from systems import ROOT, SHARED, SYSTEMS
from tables import rewrite
from timing import compile_times

if TYPE_CHECKING:
    from runs import Runner

GROUPS = tuple(dict.fromkeys(row.group for row in ROWS))
SECTIONS = ("time", *GROUPS, "budgets", "weights", "published", "agreement", "fallbacks")
PAGES = [
    ROOT / "docs" / f"{name}.md"
    for name in ("performance", "estimator", "streaming", "weight-memories")
]
TIMED_EXTRAS = ("cost-cases/vit12",)
# On the mean ratio to Vela's CPU time, by goal.
_TIME_BOUNDS, _U85_TIME_BOUNDS = {"speed": 1.0, "size": 2.0}, {"speed": 1.5}
AGREEMENT = (USUAL, "size"), (USUAL, "speed"), ("ethos-u65-256", "speed"), ("u85-flash", "speed")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", type=Path, help="files or folders (default: those in ../shared)")
    add("-t", "--target", action="append", choices=SYSTEMS, metavar="SYSTEM", help="only this one")
    add("--section", action="append", choices=SECTIONS, help="only this one")
    add("--repeats", type=int, default=2, help="compiles for each time, of which the least counts")
    add("-j", "--workers", type=int, default=os.cpu_count(), help="for all that is not timed")
    add("--docs", action="store_true", help="also put the tables and the plot into the manual")
    add("-o", "--output", type=Path, default=ROOT / "build" / "bench", help="where to write")
    options = parser.parse_args()
    if options.docs and (options.models or options.target):
        parser.error("the manual's tables are for its own models and systems")
    if min(options.repeats, options.workers) < 1:
        parser.error("--repeats and --workers must be at least 1")
    if options.models:
        files = [file for path in options.models for file in _files(path)]
        if not files or not all(file.is_file() and file.suffix == ".tflite" for file in files):
            parser.error("name .tflite files, or folders that have some")
        options.models = [str(file.resolve()) for file in files]
        options.rows = [Row("targets", name, options.models) for name in options.target or [USUAL]]
    elif SHARED.is_dir():
        options.rows = [row for row in ROWS if row.system in (options.target or SYSTEMS)]
        missing = set(options.target or ()) - {row.system for row in options.rows}
        options.rows += [Row("targets", name) for name in sorted(missing)]
    else:
        parser.error(f"the benchmark's models are not in {SHARED}; name your own files or folder")
    options.section = options.section or (GROUPS if options.models or options.target else SECTIONS)
    options.rows = [row for row in options.rows if row.group in options.section]
    return options


def _files(path: Path) -> list[Path]:
    return sorted(path.glob("*.tflite")) if path.is_dir() else [path]


def compared(runner: Runner, options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """The tables of the rows, by name. Their plots go to the output folder."""
    import ratios
    from plot import plot

    runner.run(job for row in options.rows for job in ratios.jobs(row))
    for group in GROUPS:
        rows = [row for row in options.rows if row.group == group]
        if rows:
            yield group, ratios.summary(runner, rows)
            yield f"{group} by model", ratios.across(runner, rows)
        for row in rows:
            title = row.title.strip("`")
            yield f"{group} on {title}", ratios.by_model(runner, row)
            if row.models in (MODELS, options.models) and not row.options:
                drawing = plot(runner, row)
                (options.output / f"{title}.svg").write_text(drawing, "utf-8")
                if options.docs and row.system == USUAL:
                    PAGES[0].with_suffix(".svg").write_text(drawing, "utf-8")


def checked(runner: Runner, options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """The other tables, by name."""
    from budgets import monotonicity
    from estimator import agreement, published
    from fallbacks import fallbacks
    from weight_memories import spare_sram

    corpus = options.models or CORPUS
    if "budgets" in options.section:
        systems = options.target or [row.system for row in ROWS if row.group == "generated"]
        yield "budgets", monotonicity(runner, options.models or GENERATED, systems)
    if "weights" in options.section:
        yield "weights", spare_sram(options.output)
    if "published" in options.section:
        yield "published", published(runner)
    if "agreement" in options.section:
        yield "agreement", agreement(runner, corpus, AGREEMENT)
    if "fallbacks" in options.section:
        yield "fallbacks", fallbacks(runner, corpus, USUAL)


def main() -> int:
    options, blocks = parse_arguments(), {}
    options.output.mkdir(parents=True, exist_ok=True)
    if "time" in options.section:
        models, extras = (options.models, ()) if options.models else (MODELS, TIMED_EXTRAS)
        where = options.output, options.repeats
        blocks["time"] = compile_times(SYSTEMS[USUAL], _TIME_BOUNDS, models, extras, *where)
        u85, cnns = SYSTEMS["u85-flash"], options.models or CNNS
        blocks["time on u85-flash"] = compile_times(u85, _U85_TIME_BOUNDS, cnns, (), *where)

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers fill the cores
    from runs import Runner  # only now, as it imports npuc: see `timing`

    runner = Runner(options.output, options.workers)
    blocks.update([*compared(runner, options), *checked(runner, options)])
    text = "".join(f"### {name}\n\n{block}\n" for name, block in blocks.items())
    text += f"{runner.verified} compiled files pass `npuc verify`; {len(runner.failures)} failed.\n"
    (options.output / "results.md").write_text(text, "utf-8")
    print(text)
    print(f"The tables and plots are in {options.output}", file=sys.stderr)
    for failure in runner.failures:
        print(f"failed: {failure}", file=sys.stderr)
    for page in PAGES if options.docs and not runner.failures else ():
        rewrite(page, blocks)
    return 1 if runner.failures else 0


if __name__ == "__main__":
    sys.exit(main())
