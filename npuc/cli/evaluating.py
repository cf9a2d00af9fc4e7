"""`npuc evaluate`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from npuc.cli import options
from npuc.cli.terminal import complain, heading, progress_bar, show, show_json, status_line, table
from npuc.wording import count, short_name, some

if TYPE_CHECKING:
    from npuc.evaluation import Evaluation

_MOST_CLASSES = 16  # in a matrix on the terminal
_MOST_ROWS = 20


def _read_numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(n) for n in text.strip("[]() ").split(",")]
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not a number, or numbers with commas between."
        ) from None


def _read_classes(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    is_list = text is not None and "," in text and not os.path.exists(text)
    return [name.strip() for name in str(text).split(",") if name.strip()] if is_list else text


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("second", type=options.FILE, required=False)
@click.option(
    "--data",
    required=True,
    type=options.FILE,
    metavar="FOLDER|FILE.npz",
    help="A subfolder of .npy, .bin or image files for each class; or input_0... and labels.",
)
@click.option(
    "--classes",
    metavar="FILE|A,B,C",
    callback=_read_classes,
    help="The names, in the order of the model's scores.  [default: by number, or alphabetical]",
)
@click.option(
    "--top-k",
    type=click.IntRange(min=1),
    default=5,
    show_default=True,
    metavar="K",
    help="Also count the labels that are among the K best scores.",
)
@click.option(
    "--mean",
    metavar="M|R,G,B",
    callback=_read_numbers,
    help="The model gets (pixel - mean) / std, for pixels from 0 to 255. Images need it.",
)
@click.option("--std", metavar="S|R,G,B", callback=_read_numbers, help="See --mean.")
@click.option(
    "--resize",
    type=click.Choice(["stretch", "crop", "pad"], case_sensitive=False),
    help="How an image of another size becomes the model's.",
)
@click.option(
    "--interpolation",
    type=click.Choice(["bilinear", "nearest", "bicubic", "box", "lanczos"], case_sensitive=False),
    default="bilinear",
    show_default=True,
    help="The filter for --resize.",
)
@click.option("--bgr", is_flag=True, help="Give an image's channels as blue, green, red.")
@click.option(
    "--quantization",
    metavar="SCALE,ZERO_POINT",
    callback=_read_numbers,
    help="Of the first input, if the model's file does not say, as with TOSA.",
)
@click.option("--signature", metavar="KEY", help="The entry point, in a model that has several.")
@options.input_shape_option
@click.option(
    "--output-index",
    type=click.IntRange(min=0),
    metavar="N",
    help="The output that holds the scores, in a model that has several.",
)
@click.option(
    "--threshold",
    type=float,
    default=0.5,
    show_default=True,
    help="A model with one score chooses class 1 above this.",
)
@click.option("--keep-state", is_flag=True, help="Carry the model's state from sample to sample.")
@click.option("--skip-bad", is_flag=True, help="Name each bad sample and go on without it.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many processes to use.  [default: one for each core]",
)
@options.json_option
@options.quiet_option
def evaluate(model: Path, data: Path, as_json: bool, **settings: Any) -> None:
    """Measure a classifier's accuracy on labelled samples.

    MODEL may be a source or a compiled model; any NPU is simulated. With a SECOND model, such as
    the float original, it also gives their agreement and the samples on which they differ.

    \b
    Examples:
      npuc evaluate model.tflite --data test.npz
      npuc evaluate build/model_npuc.tflite model.tflite --data test.npz --json
    """
    from npuc import evaluation

    with status_line() as status:
        result = evaluation.evaluate(
            model,
            data,
            progress=lambda fraction: status(progress_bar("Evaluating", fraction)),
            **settings,
        )
    for name, reason in result.skipped.items():
        complain("warning", f"skipped {name}: {reason}")
    if as_json:
        show_json(result.as_dict())
        return
    show(*_figures(result, is_first=True), *_confusion(result))
    if result.second:
        show("", *_figures(result.second, is_first=False), "", *_agreement(result, result.second))


def _figures(result: Evaluation, is_first: bool) -> list[str]:
    total = len(result.samples)
    rows = [("Top-1", _share(result.accuracy, total))]
    if result.top_k_accuracy is not None and 1 < result.top_k < len(result.classes):
        rows.append((f"Top-{result.top_k}", _share(result.top_k_accuracy, total)))
    if result.ties:
        rows.append(("Ties", f"{count(result.ties, 'sample')}, where the first best score counts"))
    rows += [("" if n else "Input", note) for n, note in enumerate(result.preparation)]
    if is_first:
        rows.append(("Classes", f"{result.class_order}: {some(list(result.classes), 12)}"))
    skipped = f", with {len(result.skipped):,} more skipped" if result.skipped else ""
    return [heading(f"{result.model} on {count(total, 'sample')}{skipped}"), *table(rows)]


def _share(fraction: float, total: int) -> str:
    return f"{fraction:.2%} ({round(fraction * total):,} of {total:,})"


def _confusion(result: Evaluation) -> Iterator[str]:
    pairs = Counter(zip(result.labels, result.predictions, strict=True))
    seen = sorted({number for pair in pairs for number in pair})
    names = {number: short_name(result.classes[number], 24) for number in seen}
    if len(seen) <= _MOST_CLASSES:
        totals = Counter(result.labels)
        rows = [
            (
                names[row] if names[row] == str(row) else f"{row} {names[row]}",
                *(f"{pairs[row, column] or '.'}" for column in seen),
                f"{pairs[row, row] / totals[row]:.1%}",
            )
            for row in sorted(totals)
        ]
        yield from ("", heading("Confusion: a row for each label, a column for each prediction"))
        yield from table([("", *map(str, seen), "right"), *rows], "<" + ">" * (len(seen) + 1))
    elif wrong := [(pair, n) for pair, n in pairs.most_common() if pair[0] != pair[1]]:
        yield from ("", heading("The commonest confusions (--json has the matrix)"))
        lines = [(f"{n:,}", f"{names[a]} taken for {names[b]}") for (a, b), n in wrong[:_MOST_ROWS]]
        yield from table(lines, ">")


def _agreement(first: Evaluation, second: Evaluation) -> Iterator[str]:
    differences = first.differences
    yield heading(f"They agree on {_share(first.agreement or 0, len(first.samples))}")
    columns = first.labels, first.predictions, second.predictions
    rows = [
        (first.samples[n], *(first.classes[column[n]] for column in columns))
        for n in differences[:_MOST_ROWS]
    ]
    if rows:
        yield from table([("Sample", "Label", first.model, second.model), *rows])
    if len(differences) > len(rows):
        yield f"  and {len(differences) - len(rows):,} more, which --json lists"
