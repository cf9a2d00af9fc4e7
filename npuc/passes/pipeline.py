"""Runs the passes that come before partitioning: the target's, then those its backends want."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace

from npuc import registry
from npuc.config.target import PassUse, Target
from npuc.ir import Module, Shape
from npuc.ir.verifier import InvalidGraphError, verify
from npuc.registry.calling import ContractError

_BIND_SHAPES = "bind-shapes"


def with_input_shapes(target: Target, input_shapes: Mapping[str, Shape]) -> Target:
    """The target whose pipeline binds these shapes, so that its record repeats the build."""
    given = {name: tuple(map(operator.index, shape)) for name, shape in input_shapes.items()}
    uses = list(target.pipeline)
    # Converters leave the batch size open, and no plan or region can be made until it is bound.
    if all(use.name != _BIND_SHAPES for use in uses):
        uses.insert(0, _with_defaults(_BIND_SHAPES))
    for index, (name, options) in enumerate(uses):
        if name == _BIND_SHAPES:
            shapes = {**options.input_shapes, **given}
            uses[index] = PassUse(name, replace(options, input_shapes=shapes))
    return replace(target, pipeline=tuple(uses))


def bound_shapes(target: Target) -> dict[str, Shape]:
    """The shapes that the target's pipeline gives to inputs, by name."""
    uses = (use for use in target.pipeline if use.name == _BIND_SHAPES)
    return {name: shape for use in uses for name, shape in use.options.input_shapes.items()}


def run_pipeline(module: Module, target: Target, show: Callable[[str, Module], None]) -> None:
    """Edit `module` in place, and `show` it after each pass."""
    passes = registry.passes()
    for name, options in _uses(target):
        # A pass that forgets to answer may have changed things too.
        if passes[name].run(module, options) is not False:
            check(module, f"the pass {name}")
        show(name, module)


def check(module: Module, culprit: str) -> None:
    """Verify a module that was sound until `culprit` edited it."""
    try:
        verify(module)
    except InvalidGraphError as error:
        raise ContractError(f"{culprit} left an invalid graph: {error}") from error


def _uses(target: Target) -> list[PassUse]:
    uses = list(target.pipeline)
    configured = {use.name: use for use in uses}
    backends = registry.backends()
    for backend in (backends[use.name] for use in target.backends):
        for name in backend.rewrites:
            if name not in registry.passes():
                raise ContractError(f"the backend {backend.name} wants {name}, which is no pass")
            uses.append(configured.get(name) or _with_defaults(name))
    return uses


def _with_defaults(name: str) -> PassUse:
    options = registry.passes()[name].options
    return PassUse(name, options() if options else None)
