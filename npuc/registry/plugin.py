"""Loads one plugin, and checks all that it registers, so that a faulty one spoils only itself.

Each plugin has a pluggy manager of its own. So a call reaches one backend at a time, every answer
has a known author, and a plugin that fails to load leaves nothing behind in the others.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

import pluggy

from npuc import hookspecs
from npuc.backend import (
    API_VERSION,
    Backend,
    Emitter,
    Executor,
    Importer,
    Operand,
    Pass,
    Subcommand,
    TargetImporter,
)
from npuc.config.records import options_fault

_T = TypeVar("_T")
_FIRST_API_VERSION = 1
_TARGETS_OWN_FLAGS = ("--help", "--json", "--schema")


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
    importers: Mapping[str, Importer] = {}
    target_importers: Mapping[str, TargetImporter] = {}
    commands: Mapping[str, Subcommand] = {}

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
    if backend:
        _check_convention(backend)
    passes = _answers("npuc_passes", Pass, call.npuc_passes())
    for owner in [backend, *passes] if backend else passes:
        if owner.options is not None and (fault := options_fault(owner.options)):
            raise _UnusableError(f"the options of {owner.name} {fault}")
    targets = _answers("npuc_targets", Path, call.npuc_targets())
    for path in targets:
        if not path.is_file():
            raise _UnusableError(f"its target file {path} is missing")
    emitters = _answers("npuc_emitters", Emitter, call.npuc_emitters())
    importers = _answers("npuc_importers", Importer, call.npuc_importers())
    converters = _answers("npuc_target_importers", TargetImporter, call.npuc_target_importers())
    _check_flags(_flags(converters))
    commands = _answers("npuc_commands", Subcommand, call.npuc_commands())
    return Plugin(
        name,
        version,
        hooks=hooks,
        call=call,
        backend=backend,
        passes={item.name: item for item in passes},
        emitters={item.name: item for item in emitters},
        targets={path.stem: path for path in targets},
        importers={item.name: item for item in importers},
        target_importers={item.flag: item for item in converters},
        commands={item.name: item for item in commands},
    )


def _check_version(module: object) -> None:
    written_for = getattr(module, "NPUC_API", None)
    if written_for is None:
        raise _UnusableError(f"it does not set NPUC_API; this npuc has plugin API {API_VERSION}")
    if written_for not in range(_FIRST_API_VERSION, API_VERSION + 1):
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


def _check_convention(backend: Backend) -> None:
    operands, known = backend.convention.operands, get_args(Operand)
    if len(set(operands).intersection(known)) < len(operands):
        raise _UnusableError(
            f"its backend {backend.name} has the operands {operands!r}, "
            f"but may have each of {', '.join(known)} at most once"
        )
    if "cache" in operands and "arena" not in operands:
        raise _UnusableError(f"its backend {backend.name} has the operand cache without arena")


def _flags(importers: Iterable[TargetImporter]) -> list[str]:
    return [flag for importer in importers for flag in (importer.flag, *importer.options)]


def _check_flags(flags: Sequence[str]) -> None:
    for flag in flags:
        is_taken = flag in _TARGETS_OWN_FLAGS or flags.count(flag) > 1
        if is_taken or not re.fullmatch("--[a-z][a-z0-9-]*", flag):
            raise _UnusableError(f"its flag {flag!r} is taken, or is not like --my-settings")


def _distinct(plugin: Plugin, others: Sequence[Plugin]) -> Plugin:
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
    names |= {("model format", name.lower()) for name in plugin.importers}
    names |= {("flag", flag) for flag in _flags(plugin.target_importers.values())}
    names |= {("command", name.lower()) for name in plugin.commands}
    if plugin.backend:
        names.add(("backend", plugin.backend.name.lower()))
        if plugin.backend.custom_code:
            names.add(("custom operator", plugin.backend.custom_code))
    return names
