"""Loads one plugin, and checks all that it registers, so that a faulty one spoils only itself.

Each plugin has a pluggy manager of its own. So a call reaches one backend at a time, every answer
has a known author, and a plugin that fails to load leaves nothing behind in the others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pluggy

from npuc import hookspecs
from npuc.backend import API_VERSION, Backend, Emitter, Executor, Pass
from npuc.config.records import options_fault
from npuc.target.loading import shipped_targets

_T = TypeVar("_T")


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

    def executors(self) -> tuple[dict[str, Executor], str | None]:
        """Its executors, or none and the reason. They load late, as kernels are slow to import."""
        if "npuc_executors" not in self.hooks:
            return {}, None
        found, error = _attempt(lambda: dict(*self.call.npuc_executors()))
        return found or {}, error


class _UnusableError(Exception):
    """A plugin imports, but does not keep to the plugin API."""


def load_plugin(
    name: str, version: str, module: Callable[[], object], others: Sequence[Plugin]
) -> Plugin:
    """The plugin whose hooks are in `module()`, which may not take a name from the `others`."""
    plugin, error = _attempt(lambda: _distinct(_register(name, version, module()), others))
    return plugin or Plugin(name, version, error)


def _attempt(work: Callable[[], _T]) -> tuple[_T | None, str | None]:
    """The result, or why there is none. Someone else's import may raise anything."""
    try:
        return work(), None
    except (_UnusableError, pluggy.PluginValidationError) as error:
        return None, " ".join(str(error).split())
    except (Exception, SystemExit) as error:
        return None, " ".join(f"{type(error).__name__}: {error}".split())


def _register(name: str, version: str, module: object) -> Plugin:
    _check_version(module)
    manager = pluggy.PluginManager("npuc")
    manager.add_hookspecs(hookspecs)
    manager.register(module, name)
    manager.check_pending()
    call = manager.hook
    hooks = tuple(sorted(hook for hook, caller in vars(call).items() if caller.get_hookimpls()))
    for hook in vars(call):
        if hook not in hooks and callable(getattr(module, hook, None)):
            raise _UnusableError(f"its function {hook} is not marked with @hookimpl")
    backend = next(iter(_answers("npuc_backend", Backend, [call.npuc_backend()])), None)
    _check_stages(backend, hooks)
    passes = _answers("npuc_passes", Pass, call.npuc_passes())
    for owner in [backend, *passes] if backend else passes:
        if owner.options is not None and (fault := options_fault(owner.options)):
            raise _UnusableError(f"the options of {owner.name} {fault}")
    targets = _answers("npuc_targets", Path, call.npuc_targets())
    for path in targets:
        if not path.is_file():
            raise _UnusableError(f"its target file {path} is missing")
    emitters = _answers("npuc_emitters", Emitter, call.npuc_emitters())
    return Plugin(
        name,
        version,
        hooks=hooks,
        call=call,
        backend=backend,
        passes={item.name: item for item in passes},
        emitters={item.name: item for item in emitters},
        targets={path.stem: path for path in targets},
    )


def _check_version(module: object) -> None:
    written_for = getattr(module, "NPUC_API", None)
    if written_for is None:
        raise _UnusableError(f"it does not set NPUC_API; this npuc has plugin API {API_VERSION}")
    if written_for != API_VERSION:
        raise _UnusableError(
            f"it was written for plugin API {written_for!r}, and this npuc has {API_VERSION}"
        )


def _answers(hook: str, kind: type[_T], results: Iterable[Iterable[_T]]) -> list[_T]:
    items = [item for result in results for item in result]
    for item in items:
        if not isinstance(item, kind):
            raise _UnusableError(f"its {hook} gave a {type(item).__name__} for a {kind.__name__}")
    return items


def _check_stages(backend: Backend | None, hooks: tuple[str, ...]) -> None:
    if backend is None:
        if "npuc_annotate" in hooks:
            raise _UnusableError("it has the hook npuc_annotate, but npuc_backend gives no backend")
        return
    for hook in ["npuc_annotate", *(["npuc_optimize", "npuc_codegen"] * bool(backend.custom_code))]:
        if hook not in hooks:
            raise _UnusableError(f"its backend {backend.name} lacks the hook {hook}")


def _distinct(plugin: Plugin, others: Sequence[Plugin]) -> Plugin:
    for name in plugin.targets:
        if name.lower() in shipped_targets():
            raise _UnusableError(f"the target {name} already belongs to npuc")
    for other in others:
        if shared := _names(plugin) & _names(other):
            kind, name = min(shared)
            raise _UnusableError(f"the {kind} {name} already belongs to the plugin {other.name}")
    return plugin


def _names(plugin: Plugin) -> set[tuple[str, str]]:
    """Users may type names in any letter case."""
    names = {("plugin name", plugin.name)}
    names |= {("pass", name.lower()) for name in plugin.passes}
    names |= {("emitter", name.lower()) for name in plugin.emitters}
    names |= {("target", name.lower()) for name in plugin.targets}
    if plugin.backend:
        names.add(("backend", plugin.backend.name.lower()))
        if plugin.backend.custom_code:
            names.add(("custom operator", plugin.backend.custom_code))
    return names
