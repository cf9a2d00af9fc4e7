"""Finds the installed plugins, and answers what they offer."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Literal

from npuc.backend import Backend, Emitter, Executor, Importer, Pass, Subcommand, TargetImporter
from npuc.ir.operators import CUSTOM_PREFIX
from npuc.registry.plugin import Plugin, load_plugin

__all__ = ["using"]

_ENTRY_POINT_GROUP = "npuc"
_HOST = "npuc"  # the plugin with the host's own passes, emitters and importers

_added: ContextVar[tuple[Plugin, ...]] = ContextVar("added_plugins", default=())


def plugins() -> tuple[Plugin, ...]:
    """Every plugin, broken ones too: the host's own offerings first, then by name."""
    return _installed() + _added.get()


def backends() -> dict[str, Backend]:
    """The backends, by name."""
    return {plugin.backend.name: plugin.backend for plugin in plugins() if plugin.backend}


def region_owners() -> dict[str, Backend]:
    """The accelerators, by the kind of operator that their regions are compiled to."""
    return {f"{CUSTOM_PREFIX}{b.custom_code}": b for b in backends().values() if b.custom_code}


def plugin_of(backend: str) -> Plugin:
    """The plugin that has the backend of this name."""
    return {plugin.backend.name: plugin for plugin in plugins() if plugin.backend}[backend]


def passes() -> dict[str, Pass]:
    """The passes, by name."""
    return {name: item for plugin in plugins() for name, item in plugin.passes.items()}


def emitters() -> dict[str, Emitter]:
    """The emitters, by name."""
    return {name: item for plugin in plugins() for name, item in plugin.emitters.items()}


def targets() -> dict[str, Path]:
    """The target files that plugins bring, by name."""
    return {name: path for plugin in plugins() for name, path in plugin.targets.items()}


def importers() -> dict[str, Importer]:
    """The formats of model files, by name."""
    return {name: item for plugin in plugins() for name, item in plugin.importers.items()}


def target_importers() -> list[TargetImporter]:
    """The converters of other tools' settings."""
    return [item for plugin in plugins() for item in plugin.target_importers.values()]


def commands() -> dict[str, Subcommand]:
    """The commands that plugins add, by name."""
    return {name: item for plugin in plugins() for name, item in plugin.commands.items()}


def hint(kind: Literal["option", "target"], word: str) -> str | None:
    """The first plugin's explanation of a word that npuc does not know."""
    able = (plugin for plugin in plugins() if "npuc_hint" in plugin.hooks)
    return next(filter(None, (each.call.npuc_hint(kind=kind, word=word) for each in able)), None)


def failures_note() -> str:
    """A clause for the end of a message about something missing, if a plugin may be the cause."""
    failed = (plugin for plugin in plugins() if plugin.error)
    return "".join(f" (the plugin {each.name!r} failed to load: {each.error})" for each in failed)


def executors() -> dict[str, Executor]:
    """The host executors, by operator kind. An outside plugin's replaces a bundled one."""
    found: dict[str, Executor] = {}
    for plugin in plugins():
        offered, error = plugin.executors()
        found |= offered
        if error:
            warnings.warn(f"the plugin {plugin.name} gives no executors: {error}", stacklevel=1)
    return found


@contextmanager
def using(**modules: object) -> Iterator[None]:
    """Add plugins that are not installed, by name, for the length of a `with` block."""
    added = _added.get()
    for name, module in modules.items():
        added += (load_plugin(name, "", partial(_itself, module), _installed() + added),)
    token = _added.set(added)
    try:
        yield
    finally:
        _added.reset(token)


def _itself(module: object) -> object:
    return module


@cache
def _installed() -> tuple[Plugin, ...]:
    found: tuple[Plugin, ...] = ()
    entries = metadata.entry_points(group=_ENTRY_POINT_GROUP)
    if _HOST not in entries.names:
        stale = "npuc is not installed, or its install is older than its code"
        warnings.warn(f"{stale}: run `pip install -e .` in its folder", stacklevel=1)
    about = {dist: dist.metadata for dist in {entry.dist for entry in entries} if dist}
    # The host's own comes first and outside plugins last, so that a clash of names is theirs.
    own = {dist for dist in about if about[dist]["Name"] == "npuc"}
    for entry in sorted(
        entries, key=lambda entry: (entry.dist not in own, entry.name != _HOST, entry.name)
    ):
        version = about[entry.dist]["Version"] if entry.dist else ""
        found += (load_plugin(entry.name, version, entry.load, found),)
    return found
