"""The programs that compute one region, among which the search chooses."""

from __future__ import annotations

from enum import Enum
from functools import cached_property

from npuc.backend import Context, Request
from npuc.ir import Function
from npuc_ethosu.arch.u55.hardware import accelerator
from npuc_ethosu.ir.program import Program
from npuc_ethosu.pipeline import has_large_rows, simplified, tuned
from npuc_ethosu.scheduler.pricing import Pricer
from npuc_ethosu.scheduler.problem import Problem


class Variant(Enum):
    QUICK = "each operator in its quickest form"
    LEAN = "in forms that need less memory, or can run in stripes"
    COLUMNS = "lean, and with long single rows stood on end"


class Variants:
    """Each is lowered only when it is first asked for."""

    def __init__(self, region: Function, request: Request, context: Context) -> None:
        self._region, self._context, self._target = region, context, context.target
        self._staying = {*region.results, *request.preserved}
        self._npu = accelerator(context.options.accelerator)
        self._encodings = context.cache.setdefault("encoded weights", {})
        self._problems: dict[Variant, Problem] = {}

    @cached_property
    def small(self) -> list[Variant]:
        """Those that are meant for little SRAM, and differ."""
        return [Variant.LEAN, Variant.COLUMNS] if has_large_rows(self._lean) else [Variant.LEAN]

    def problem(self, variant: Variant) -> Problem:
        if variant not in self._problems:
            for_size = variant is not Variant.QUICK
            program = self._lean if variant is Variant.LEAN else self._lower(for_size)
            columns = variant is Variant.COLUMNS
            program = tuned(program, self._npu, self._context, for_size=for_size, columns=columns)
            params = self._region.params
            self._problems[variant] = Problem(program, params, self._staying, self._target)
        return self._problems[variant]

    def pricer(self, variant: Variant) -> Pricer:
        """A new one, whose layouts are yet to be chosen."""
        return Pricer(self.problem(variant).copy(), self._target, self._npu, self._encodings)

    @cached_property
    def _lean(self) -> Program:
        return self._lower(for_size=True)

    def _lower(self, for_size: bool) -> Program:
        return simplified(self._region, self._npu, self._context, for_size=for_size)
