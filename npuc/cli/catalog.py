"""`npuc targets` and `npuc plugins`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from npuc.cli import options
from npuc.cli.terminal import complain, heading, show, show_json, table
from npuc.errors import InputError
from npuc.wording import frequency, printable

if TYPE_CHECKING:
    from npuc.target import Target


@click.command()
@click.argument("name", required=False, shell_complete=options.complete_target)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of target files.")
@click.option(
    "--vela-ini",
    type=options.FILE,
    metavar="FILE",
    help="Print a target file for the accelerator NAME on the board that FILE describes.",
)
@click.option("--system-config", metavar="NAME", help="The System_Config section to import.")
@click.option("--memory-mode", metavar="NAME", help="The Memory_Mode section to import.")
@options.json_option
def targets(
    name: str | None,
    schema: bool,
    vela_ini: Path | None,
    system_config: str | None,
    memory_mode: str | None,
    as_json: bool,
) -> None:
    """List the bundled targets, or print one resolved.

    NAME is a bundled target or a YAML file. Sizes are printed in bytes.

    \b
    Examples:
      npuc targets
      npuc targets board.yaml
      npuc targets --schema > target.schema.json
      npuc targets ethos-u55-256 --vela-ini vela.ini --system-config Fast > board.yaml
    """
    from npuc.target import describe, load_target
    from npuc.target.schema import json_schema
    from npuc.target.writing import target_yaml
    from npuc_ethosu.vela.ini import import_vela_ini

    if (system_config or memory_mode) and not vela_ini:
        raise click.UsageError("--system-config and --memory-mode need --vela-ini.")
    if schema:
        show_json(json_schema())
    elif vela_ini:
        if name is None or as_json:
            raise click.UsageError("--vela-ini needs a NAME such as ethos-u55-128, and no --json.")
        show(import_vela_ini(vela_ini, name, system_config, memory_mode).rstrip())
    elif name is None:
        _list_targets(as_json)
    elif as_json:
        show_json(describe(load_target(name)))
    else:
        show(target_yaml(load_target(name)).rstrip())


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
        }
        rows = [(kind, ", ".join(names)) for kind, names in offers.items() if names]
        if error := plugin.executors()[1]:
            rows.append(("executors", f"failed to load: {error}"))
        show(*table(rows or [("hooks", "none")]))
