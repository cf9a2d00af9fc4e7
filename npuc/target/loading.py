"""Finding target files, and laying each over the one it `extends`."""

from __future__ import annotations

import json
import os
from pathlib import Path

from npuc import registry
from npuc.config.document import Node, choose, from_json, parse, read_text
from npuc.config.records import FORMAT_VERSION, KEYS, read_value
from npuc.config.target import SRAM, Target
from npuc.errors import InputError
from npuc.target.resolving import named_entry, resolve
from npuc.target.usage import warn_of_unused

MAX_EXTENDS = 32
_MAX_REPORT_BYTES = 256 << 20

# Keys that lose their indentation, or that people expect at the top.
_HOMES = {
    **{name: f"'memories: {{{name}: {{size: 1MiB}}}}'" for name in ("sram", "flash", "dram")},
    "accelerator": "'backends', or else write 'extends: <the accelerator>'",
}


def bundled_targets() -> dict[str, Path]:
    """The file of each target that can be asked for by name. Plugins give them all."""
    return registry.targets()


def load_target(name_or_path: str | os.PathLike[str]) -> Target:
    """A bundled target by its name, or the target in a YAML file or in a compile's report."""
    path = _locate(os.fspath(name_or_path), Path(), where="")
    return _with_ancestors(_read(path), path)


def shared_sram_target(accelerator: str) -> Target:
    """The bundled target of this name, or its variant with the arena in SRAM if it needs one."""
    bundled = bundled_targets()
    target = load_target(bundled[accelerator])
    variant = bundled.get(f"{accelerator}-shared-sram")
    return load_target(variant) if variant and target.layout.arena != SRAM else target


def parse_target(text: str, path: Path) -> Target:
    """The target that `text` would give if it were the file at `path`."""
    return _with_ancestors(parse(text, str(path)), path)


def _with_ancestors(root: Node, path: Path) -> Target:
    layers = [_checked(root)]
    paths = [path]
    while extends := layers[-1].mapping().get("extends"):
        parent = _locate(extends.text(), paths[-1].parent, extends.where)
        if os.path.realpath(parent) in map(os.path.realpath, paths):
            cycle = " -> ".join(path.name for path in (*paths, parent))
            raise extends.error(f"'extends' goes round in a cycle: {cycle}")
        if len(paths) == MAX_EXTENDS:
            raise extends.error(f"more than {MAX_EXTENDS} files extend each other")
        layers.append(_checked(_read(parent)))
        paths.append(parent)

    name = layers[0].mapping().get("name")
    merged = layers[-1]
    for layer in reversed(layers[:-1]):
        merged = _extended(merged, layer)
    target = resolve(merged, name.text() if name and name.value else path.stem)
    warn_of_unused(target, _own_memories(layers, paths))
    return target


def _own_memories(layers: list[Node], paths: list[Path]) -> dict[str, Node]:
    """Bundled targets and reports list memories for other modes too, so they are left out."""
    bundled = set(bundled_targets().values())
    memories: dict[str, Node] = {}
    for layer, path in zip(layers, paths, strict=True):
        if path not in bundled and not _is_report(path) and "memories" in layer.mapping():
            memories = {**layer.mapping()["memories"].mapping(), **memories}
    return memories


def _locate(name: str, folder: Path, where: str) -> Path:
    """A bare name is a bundled target; anything else is a path from `folder`."""
    prefix = where and f"{where}: "
    bundled = bundled_targets()
    path = folder / os.path.expanduser(name.replace("\\", "/"))
    for importer in registry.target_importers():
        if name.lower().endswith(importer.suffixes):
            advice = f"convert it with 'npuc targets {importer.flag}'"
            raise InputError(f"{prefix}{name} is for {importer.tool}; {advice}")
    if name.lower() not in bundled and os.path.exists(path) and not os.path.isdir(path):
        return path
    if name.lower() not in bundled and (hint := registry.hint("target", name)):
        raise InputError(f"{prefix}{hint}")
    if path.suffix.lower() in (".yaml", ".yml", ".json") or path.name != name:
        guess = f"; did you mean the bundled target {path.stem!r}?" if path.stem in bundled else ""
        raise InputError(f"{prefix}there is no target file {str(path)!r}{guess}")
    if name.lower() not in bundled and os.path.isfile(f"{path}.yaml"):
        raise InputError(f"{prefix}unknown target {name!r}; did you mean '{name}.yaml'?")
    try:
        return bundled[choose(name, "target", bundled, where)]
    except InputError as error:
        raise InputError(f"{error}{registry.failures_note()}") from None


def _is_report(path: Path) -> bool:
    return path.name.lower().endswith(".report.json")


def _read(path: Path) -> Node:
    if not _is_report(path):
        return parse(read_text(path), str(path))
    try:
        report = json.loads(read_text(path, _MAX_REPORT_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a whole report of npuc's: {error}") from error
    if not isinstance(report, dict) or "target" not in report:
        raise InputError(f"{path} is not a whole report of npuc's: it has no 'target'")
    return from_json(report["target"], "target", str(path))


def _checked(root: Node) -> Node:
    entries = root.mapping()
    if (version := entries.get("version")) and read_value(version, int) > FORMAT_VERSION:
        raise version.error(f"version {version.value} of the target format needs a newer npuc")
    for key, node in entries.items():
        if key in _HOMES:
            raise node.error(f"unknown key {key!r} at the top level; it goes in {_HOMES[key]}")
        choose(key, "key", KEYS, node.where)
    return root


def _extended(parent: Node, child: Node) -> Node:
    inherited, given = parent.mapping(), dict(child.mapping())
    if "memories" in inherited and "memories" in given:
        _check_new_memories(inherited["memories"].mapping(), given["memories"].mapping())
    if "backends" in inherited and "backends" in given:
        given["backends"] = _with_inherited_options(inherited["backends"], given["backends"])
    return _laid_over(parent, child._replace(value=given))


def _laid_over(base: Node, top: Node) -> Node:
    """Mappings merge and anything else replaces. An empty heading changes nothing."""
    if isinstance(base.value, dict) and top.value is None:
        return base
    if not (isinstance(base.value, dict) and isinstance(top.value, dict)):
        return top
    entries = dict(base.value)
    for key, node in top.value.items():
        entries[key] = _laid_over(entries[key], node) if key in entries else node
    return top._replace(value=entries)


def _check_new_memories(inherited: dict[str, Node], given: dict[str, Node]) -> None:
    """A misspelt name would add a memory and drop a limit, so a new one must give its speed."""
    for name, node in given.items():
        if not (isinstance(node.value, dict) and "bytes_per_cycle" in node.value):
            try:
                choose(name, "memory", inherited, node.where)
            except InputError as error:
                raise InputError(f"{error} (a new memory needs its bytes_per_cycle)") from error


def _with_inherited_options(base: Node, top: Node) -> Node:
    """The list is replaced, but a backend that stays keeps the options that it does not restate.

    Otherwise setting one option would quietly change the accelerator back to the default.
    """
    inherited = {
        name.text().lower(): options for name, options in map(named_entry, base.sequence())
    }
    entries = []
    for node in top.sequence():
        name, options = named_entry(node)
        options = inherited.get(name.text().lower(), {}) | options
        entries.append(node._replace(value={"name": name, **options}))
    return top._replace(value=entries)
