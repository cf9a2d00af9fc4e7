"""Finds the installed plugins, and answers what they offer.

Each plugin has a pluggy manager of its own. So a call reaches one backend at a time, every answer
has a known author, and a plugin that fails to load leaves nothing behind in the others.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from npuc import hookspecs
from npuc.backend import API_VERSION, Backend, Emitter, Executor, Pass

__all__ = ["using"]

_ENTRY_POINT_GROUP = "npuc"


class Plugin(NamedTuple):
    """A plugin and what it registers. One that failed to load has an `error` and offers nothing.

    `hooks` names the hooks that it implements, and `call` calls them on this plugin alone.
    """

    name: str
    version: str
    error: str | None = None
    hooks: tuple[str, ...] = ()
    call: Any = None
    backend: Backend | None = None
    passes: Mapping[str, Pass] = {}
    emitters: Mapping[str, Emitter] = {}
    targets: Mapping[str, Path] = {}


class _UnusableError(Exception):
    """A plugin imports, but does not keep to the plugin API."""


_added: ContextVar[tuple[Plugin, ...]] = ContextVar("added_plugins", default=())


def plugins() -> tuple[Plugin, ...]:
    """Every plugin, broken ones too: the host's own offerings first, then by name."""
    return _installed() + _added.get()


def backends() -> dict[str, Backend]:
    """The backends, by name."""
    return {plugin.backend.name: plugin.backend for plugin in plugins() if plugin.backend}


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


def executors() -> dict[str, Executor]:
    """The host executors, by operator kind. An outside plugin's replaces a bundled one.

    Plugins are asked only now, since their kernels may be slow to import.
    """
    found: dict[str, Executor] = {}
    for plugin in plugins():
        if "npuc_executors" in plugin.hooks:
            try:
                found.update(*plugin.call.npuc_executors())
            except Exception as error:  # Someone else's import may raise anything.
                warnings.warn(f"the plugin {plugin.name} gives no executors: {error}", stacklevel=2)
    return found


@contextmanager
def using(**modules: object) -> Iterator[None]:
    """Add plugins that are not installed, by name, for the length of a `with` block."""
    added = _added.get()
    for name, module in modules.items():
        added += (_load(name, "", partial(_itself, module), _installed() + added),)
    token = _added.set(added)
    try:
        yield
    finally:
        _added.reset(token)


def _itself(module: object) -> object:
    return module


@cache
def _installed() -> tuple[Plugin, ...]:
    from npuc import __version__

    found: tuple[Plugin, ...] = (_register("npuc", __version__, import_module("npuc.builtin")),)
    entries = metadata.entry_points(group=_ENTRY_POINT_GROUP)
    about = {dist: dist.metadata for dist in {entry.dist for entry in entries} if dist}
    # Outside plugins load last, so that a clash of names is theirs.
    own = {dist for dist in about if about[dist]["Name"] == "npuc"}
    for entry in sorted(entries, key=lambda entry: (entry.dist not in own, entry.name)):
        version = about[entry.dist]["Version"] if entry.dist else ""
        found += (_load(entry.name, version, entry.load, found),)
    return found


def _load(
    name: str, version: str, load: Callable[[], object], loaded: tuple[Plugin, ...]
) -> Plugin:
    try:
        plugin = _register(name, version, load())
        _check_names(plugin, loaded)
    except (_UnusableError, pluggy.PluginValidationError) as error:
        return Plugin(name, version, error=" ".join(str(error).split()))
    except (Exception, SystemExit) as error:  # Someone else's import may raise anything.
        return Plugin(name, version, error=" ".join(f"{type(error).__name__}: {error}".split()))
    return plugin


def _register(name: str, version: str, module: object) -> Plugin:
    written_for = getattr(module, "NPUC_API", None)
    if written_for is None:
        raise _UnusableError(f"it does not set NPUC_API; this npuc has plugin API {API_VERSION}")
    if written_for != API_VERSION:
        raise _UnusableError(
            f"it was written for plugin API {written_for}, and this npuc has {API_VERSION}"
        )
    manager = pluggy.PluginManager("npuc")
    manager.add_hookspecs(hookspecs)
    manager.register(module, name)
    manager.check_pending()
    call = manager.hook
    hooks = tuple(sorted(hook for hook, caller in vars(call).items() if caller.get_hookimpls()))
    backend = next(iter(call.npuc_backend()), None)
    if backend is not None:
        _check_stages(backend, hooks)
    return Plugin(
        name,
        version,
        hooks=hooks,
        call=call,
        backend=backend,
        passes={item.name: item for items in call.npuc_passes() for item in items},
        emitters={item.name: item for items in call.npuc_emitters() for item in items},
        targets={path.stem: path for paths in call.npuc_targets() for path in paths},
    )


def _check_stages(backend: Backend, hooks: tuple[str, ...]) -> None:
    needed = ["npuc_annotate", *(["npuc_optimize", "npuc_codegen"] if backend.custom_code else [])]
    missing = [hook for hook in needed if hook not in hooks]
    if missing:
        raise _UnusableError(f"its backend {backend.name} lacks the hook {missing[0]}")


def _check_names(plugin: Plugin, loaded: tuple[Plugin, ...]) -> None:
    for other in loaded:
        shared = _names(plugin) & _names(other)
        if shared:
            kind, name = min(shared)
            raise _UnusableError(f"the {kind} {name} already belongs to the plugin {other.name}")


def _names(plugin: Plugin) -> set[tuple[str, str]]:
    names = {("pass", name) for name in plugin.passes}
    names |= {("emitter", name) for name in plugin.emitters}
    names |= {("target", name) for name in plugin.targets}
    if plugin.backend:
        names.add(("backend", plugin.backend.name))
        if plugin.backend.custom_code:
            names.add(("custom operator", plugin.backend.custom_code))
    return names
