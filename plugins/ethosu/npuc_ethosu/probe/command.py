"""`npuc probe`."""

from __future__ import annotations

from pathlib import Path

import click

from npuc.errors import InputError


@click.command(epilog="Example: npuc probe -t ethos-u55-128 -o build")
@click.option(
    "-t",
    "--target",
    required=True,
    metavar="TARGET",
    help="A name from 'npuc targets', or a YAML file.",
)
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, readable=False, path_type=Path),
    default="build",
    show_default=True,
    metavar="DIR",
    help="The folder to write to.",
)
def probe(target: str, folder: Path) -> None:
    """Write a C program that tries the unconfirmed Ethos-U settings on a board."""
    from npuc.target import load_target
    from npuc_ethosu.probe.program import FILE_NAME, program

    text, path = program(load_target(target)), folder / FILE_NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with click.open_file(str(path), "w", atomic=True) as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    click.echo(f"Wrote {click.format_filename(path)}")
    click.echo(
        "Build it into your firmware and call npuc_probe(). It prints lines for your target."
    )
