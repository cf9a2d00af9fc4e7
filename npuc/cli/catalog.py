"""`npuc targets` and `npuc plugins`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from npuc.cli import examples, options
from npuc.cli.terminal import complain, heading, show, show_document, show_json, table
from npuc.errors import InputError
from npuc.wording import frequency, printable

if TYPE_CHECKING:
    from npuc.backend import TargetImporter
    from npuc.target import Target


class _WithImporters(click.Command):
    """Gains the flags of the plugins' target importers, but only once its flags are asked for."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from npuc import registry

        params = super().get_params(ctx)
        added = [option for each in registry.target_importers() for option in _options(each)]
        return [*self.params, *added, *params[len(self.params) :]]


def _options(importer: TargetImporter) -> list[click.Option]:
    file = click.Option([importer.flag], type=options.FILE, metavar="FILE", help=importer.help)
    further = importer.options.items()
    return [file, *(click.Option([flag], metavar="NAME", help=text) for flag, text in further)]


@click.command(cls=_WithImporters, epilog=examples.TARGETS)
@click.argument("name", required=False, shell_complete=options.complete_target)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of target files.")
@options.json_option
def targets(name: str | None, schema: bool, as_json: bool, **added: Any) -> None:
    """List the bundled targets, or print one resolved.

    NAME is a bundled target or a YAML file. Sizes are printed in bytes.
    """
    from npuc.target import describe, load_target
    from npuc.target.schema import json_schema
    from npuc.target.writing import target_yaml

    chosen = _chosen_importer(added)
    if schema:
        show_json(json_schema())
    elif chosen:
        text = _imported(chosen, name, as_json, added)  # names the user's file in a comment
        show_document(text, text.encode("ascii", "backslashreplace").decode())
    elif name is None:
        _list_targets(as_json)
    elif as_json:
        show_json(describe(load_target(name)))
    else:
        target = load_target(name)
        show_document(target_yaml(target, allow_unicode=True), target_yaml(target))


def _given(added: Mapping[str, Any], flag: str) -> Any:
    return added[flag.removeprefix("--").replace("-", "_")]


def _chosen_importer(added: Mapping[str, Any]) -> TargetImporter | None:
    from npuc import registry

    chosen = []
    for importer in registry.target_importers():
        if _given(added, importer.flag):
            chosen.append(importer)
        elif any(_given(added, flag) for flag in importer.options):
            verb = "needs" if len(importer.options) == 1 else "need"
            raise click.UsageError(f"{' and '.join(importer.options)} {verb} {importer.flag}.")
    if len(chosen) > 1:
        raise click.UsageError(f"Give only one of {' and '.join(each.flag for each in chosen)}.")
    return chosen[0] if chosen else None


def _imported(
    importer: TargetImporter, name: str | None, as_json: bool, added: Mapping[str, Any]
) -> str:
    from npuc.target.loading import parse_target

    if name is None or as_json:
        example = importer.example and f" such as {importer.example}"
        raise click.UsageError(f"{importer.flag} needs a NAME{example}, and no --json.")
    path: Path = _given(added, importer.flag)
    text = importer.convert(path, name, {flag: _given(added, flag) for flag in importer.options})
    parse_target(text, path.with_name(f"{path.name} (imported)"))
    return text


def _list_targets(as_json: bool) -> None:
    from npuc.target import bundled_targets, describe, load_target

    found = []
    for name in bundled_targets():
        try:
            found.append(load_target(name))
        except InputError as error:  # One plugin's bad file must not hide the others.
            complain("warning", str(error))
    if as_json:
        show_json([describe(target) for target in found])
        return
    header, *rows = table(
        [("Target", "Clock", "Arena", "Constants", "Cache", "Backends"), *map(_row, found)], "<>"
    )
    show(heading(header), *rows)


def _row(target: Target) -> tuple[str, ...]:
    memories = (memory or "-" for memory in target.layout)
    backends = ", ".join(use.name for use in target.backends)
    return target.name, frequency(target.clock_hz), *memories, backends


@click.command()
def plugins() -> None:
    """List the installed plugins, and why any failed to load.

    \b
    Example:
      npuc plugins
    """
    from npuc import registry

    for plugin in registry.plugins():
        show(heading(f"{plugin.name} {plugin.version}"))
        if plugin.error:
            show(f"  failed to load: {printable(plugin.error)}")
            continue
        offers = {
            "hooks": plugin.hooks,
            "backend": [plugin.backend.name] if plugin.backend else [],
            "passes": plugin.passes,
            "emitters": plugin.emitters,
            "targets": plugin.targets,
            "model formats": plugin.importers,
            "target importers": plugin.target_importers,
            "commands": plugin.commands,
        }
        rows = [(kind, ", ".join(names)) for kind, names in offers.items() if names]
        if error := plugin.executors()[1]:
            rows.append(("executors", f"failed to load: {error}"))
        show(*table(rows or [("hooks", "none")]))
