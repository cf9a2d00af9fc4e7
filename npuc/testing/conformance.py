"""The tests that every backend should pass."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import pytest

import npuc
from npuc import registry
from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.config.target import Pin
from npuc.ir import Module
from npuc.ir.printer import format_module
from npuc.registry.calling import BoundBackend
from npuc.target import Target, load_target
from npuc.testing.samples import SAMPLES, sample

_TIGHTER_BUDGETS = 4


class BackendConformance:
    """Subclass this as `Test...` in a test file, and name a backend and a target that lists it.

    The tests run on a few small models of the kit's own, and on any .tflite files in `models`.
    """

    backend: ClassVar[str]
    target: ClassVar[str | os.PathLike[str] | Target]
    models: ClassVar[Sequence[str | os.PathLike[str]]] = ()

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "model" in metafunc.fixturenames:
            metafunc.parametrize("model", [*SAMPLES, *self.models], ids=str, indirect=True)

    @pytest.fixture
    def model(self, request: pytest.FixtureRequest) -> Module:
        return self._load(request.param)

    def test_the_plugin_loads(self) -> None:
        failures = {plugin.name: plugin.error for plugin in registry.plugins() if plugin.error}
        assert self.backend in registry.backends(), failures
        assert self.backend in [use.name for use in self._target().backends]

    def test_its_operator_has_an_executor(self) -> None:
        for kind, owner in registry.region_owners().items():
            assert owner.name != self.backend or kind in registry.executors()

    def test_it_takes_something(self) -> None:
        """Otherwise the other tests prove nothing: list a model that it runs in `models`."""
        compilations = (
            npuc.compile(self._load(m), self._target()) for m in (*self.models, *SAMPLES)
        )
        assert any(p.backend == self.backend for c in compilations for p in c.placements)

    def test_annotation_explains_every_operator(self, model: Module) -> None:
        """It must also leave the graph as it was."""
        target = self._target()
        use = next(use for use in target.backends if use.name == self.backend)
        before = format_module(model)
        for function in model.functions:
            claims, refusals = BoundBackend(use, target, model).annotate(function)
            answered = {op for claim in claims for op in claim.ops} | {r.op for r in refusals}
            assert [op for op in function.ops if op not in answered] == []
            assert all(refusal.rule and refusal.reason for refusal in refusals)
        assert format_module(model) == before

    @pytest.mark.parametrize("goal", ["speed", "size"])
    def test_results_are_exact(self, model: Module, goal: Goal) -> None:
        _assert_exact(npuc.compile(model, self._target(), optimize=goal))

    def test_results_are_exact_whichever_operator_is_pinned_away(self, model: Module) -> None:
        target = self._target()
        kinds = {op.kind for function in model.functions for op in function.ops}
        for kind in sorted(kinds):
            pin = Pin(kind, None, target.backends[-1].name, None, "the conformance kit")
            _assert_exact(npuc.compile(model, replace(target, placement=(pin,))))

    def test_tighter_budgets_hold_and_stay_exact(self, model: Module) -> None:
        """This reaches the schedules that a backend offers after its first."""
        target = self._target()
        least = npuc.compile(model, target, optimize="size").sizes["sram"]
        most = npuc.compile(model, target).sizes["sram"]
        assert least <= most
        for budget in {
            least + (most - least) * n // _TIGHTER_BUDGETS for n in range(_TIGHTER_BUDGETS)
        }:
            compilation = npuc.compile(model, target, sram=budget)
            assert compilation.sizes["sram"] <= budget
            _assert_exact(compilation)

    def test_two_compiles_give_the_same_files(self, model: Module) -> None:
        first, second = (npuc.compile(model, self._target()).files() for _ in range(2))
        assert first == second

    def test_each_region_is_described(self, model: Module) -> None:
        compilation = npuc.compile(model, self._target())
        described = json.loads(compilation.files()[f"{model.name}.commands.json"])["regions"]
        for region, description in zip(compilation.regions, described, strict=True):
            if region.backend == self.backend:
                assert description["commands"]
                assert all(
                    set(c.sources) <= set(region.call.sources) for c in region.artifact.costs
                )

    def _target(self) -> Target:
        return self.target if isinstance(self.target, Target) else load_target(self.target)

    @staticmethod
    def _load(name: str | os.PathLike[str]) -> Module:
        return sample(str(name)) if name in SAMPLES else npuc.load(name)


def _assert_exact(compilation: Compilation) -> None:
    verification = npuc.verify(compilation.source, compilation)
    assert verification.passed, str(verification)
