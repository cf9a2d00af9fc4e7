"""The programs that compute one region, and a search over any of them."""

from __future__ import annotations

from enum import Enum
from functools import cached_property

from npuc.backend import Context, Request
from npuc.ir import Function
from npuc_ethosu.ir.program import Program
from npuc_ethosu.pipeline import has_large_rows, simplified, tuned
from npuc_ethosu.scheduler.cascade.baseline import measure_baseline
from npuc_ethosu.scheduler.cascade.search import Search
from npuc_ethosu.scheduler.kernel_costs import KernelCosts
from npuc_ethosu.scheduler.layouts import choose_layouts
from npuc_ethosu.scheduler.npu_costs import NpuCosts
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.tuning import Effort


class Variant(Enum):
    FOR_SPEED = "each operator in its quickest form"
    FOR_SIZE = "in forms that need less memory, or can run in stripes"
    COLUMNS = "for size, and with long single rows turned into columns"


class Variants:
    """Each is lowered only when it is first asked for."""

    def __init__(self, region: Function, request: Request, context: Context) -> None:
        self._region, self._context = region, context
        self._staying = {*region.results, *request.preserved}
        self._npu = context.options.npu
        self._encodings = context.cache.setdefault("encoded weights", {})
        self._costs: dict[Variant, NpuCosts] = {}

    @cached_property
    def for_size(self) -> list[Variant]:
        """Those that are meant for little SRAM, and differ."""
        if has_large_rows(self._simplified_for_size, self._npu.limits):
            return [Variant.FOR_SIZE, Variant.COLUMNS]
        return [Variant.FOR_SIZE]

    def costs(self, variant: Variant) -> NpuCosts:
        """With every tensor still NHWC."""
        if variant not in self._costs:
            target, npu = self._context.target, self._npu
            program = self._program(variant)
            problem = Problem(program, self._region.params, self._staying, target, npu)
            kernels = KernelCosts(problem, target, npu, self._encodings)
            self._costs[variant] = NpuCosts(problem, kernels)
        return self._costs[variant]

    def search(self, variant: Variant, effort: Effort, budget: int | None) -> Search[NpuCosts]:
        """A new search, with the layouts that suit `effort`."""
        nhwc = self.costs(variant)
        baseline = measure_baseline(nhwc)
        padding_price = effort.padding_price * baseline.cycles_per_byte
        problem = choose_layouts(nhwc.problem, nhwc.kernels, padding_price)
        return Search(NpuCosts(problem, nhwc.kernels), baseline, effort, budget)

    def _program(self, variant: Variant) -> Program:
        for_size, columns = variant is not Variant.FOR_SPEED, variant is Variant.COLUMNS
        is_shared = variant is Variant.FOR_SIZE
        program = self._simplified_for_size if is_shared else self._simplified(for_size)
        return tuned(program, self._npu, self._context, for_size=for_size, columns=columns)

    @cached_property
    def _simplified_for_size(self) -> Program:
        return self._simplified(for_size=True)

    def _simplified(self, for_size: bool) -> Program:
        return simplified(self._region, self._npu, self._context, for_size=for_size)
