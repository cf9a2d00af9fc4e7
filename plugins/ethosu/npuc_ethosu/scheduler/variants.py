"""The programs that compute one region, and a search over any of them."""

from __future__ import annotations

from collections.abc import Collection
from enum import Enum
from functools import cached_property

from npuc.backend import Context, Streamed, WeightHomes
from npuc.ir import Function, Value
from npuc_ethosu.ir.program import Program
from npuc_ethosu.pipeline import has_large_rows, simplified, tuned, with_alternatives
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.baseline import Baseline, ideal_cycles, measure_baseline
from npuc_ethosu.scheduler.cascade.search import Search
from npuc_ethosu.scheduler.homes import Homes
from npuc_ethosu.scheduler.kernel_costs import KernelCosts
from npuc_ethosu.scheduler.layouts import choose_layouts
from npuc_ethosu.scheduler.npu_costs import NpuCosts
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.source import with_source
from npuc_ethosu.transforms.channel_slices import in_channel_slices
from npuc_ethosu.transforms.recomputation import recomputed
from npuc_ethosu.transforms.tiles import as_tall_tiles
from npuc_ethosu.transforms.transposition import transposed


class Variant(Enum):
    FOR_SPEED = "each operator in its quickest form"
    FOR_SIZE = "in forms that need less memory, or can run in stripes"
    TRANSPOSED = "for speed, and with height and width swapped"
    COLUMNS = "for size, and with long single rows turned into columns"
    RECOMPUTED = "for size, and with some tensors computed again in place of being kept"
    TILED = "for size, and with wide layers in tiles of their columns"
    SLICED = "for size, and with a wide expansion in slices of its channels"


_REARRANGEMENTS = {
    Variant.RECOMPUTED: recomputed,
    Variant.TILED: as_tall_tiles,
    Variant.SLICED: in_channel_slices,
}


class Variants:
    """Each is lowered only when it is first asked for."""

    def __init__(
        self,
        region: Function,
        preserved: Collection[Value],
        context: Context,
        streamed: Streamed | None = None,
        homes: WeightHomes = (),
    ) -> None:
        self._region, self._context, self._streamed = region, context, streamed
        self._homes = Homes(context.target, homes)
        self._staying = {*region.results, *preserved}
        self._npu = context.options.npu
        self._encodings = context.cache.setdefault("encoded weights", {})
        self._costs: dict[Variant, NpuCosts] = {}
        self._baselines: dict[Variant, Baseline] = {}

    @cached_property
    def is_small(self) -> bool:
        """Whether a further lowering or search adds little to the time of a compile."""
        stages = self.costs(Variant.FOR_SPEED).problem.stages
        divisible = sum(stage.divisible for stage in stages)
        return divisible <= tuning.SMALL_STAGES and len(stages) <= tuning.SMALL_TOTAL

    @cached_property
    def for_speed(self) -> list[Variant]:
        """Lowering goes by rules of thumb, so other forms can turn out quicker."""
        found = [Variant.FOR_SPEED]
        if not self.is_small:
            return found
        cycles = ideal_cycles(self.costs(Variant.FOR_SPEED))
        if self._lowerings_differ and ideal_cycles(self.costs(Variant.FOR_SIZE)) < cycles:
            found.append(Variant.FOR_SIZE)
        cycles *= tuning.WORTH_TRANSPOSING
        if self._transposed and ideal_cycles(self.costs(Variant.TRANSPOSED)) < cycles:
            found.append(Variant.TRANSPOSED)
        return found

    @cached_property
    def for_size(self) -> list[Variant]:
        """Forms for speed can be the smaller ones too."""
        has_rival = len(self._comparable) > 1 and self._lowerings_differ
        found = self._comparable if has_rival else [Variant.FOR_SIZE]
        has_rows = has_large_rows(self._simplified_for_size, self._npu.limits)
        found = [*found, Variant.COLUMNS] if has_rows else found
        return [*found, *self._rearranged]

    @property
    def baseline_cycles(self) -> float:
        """Of whole layers with their weights read in place, in the slower of the two forms."""
        return max(self._baseline(variant).cycles for variant in self._comparable)

    @cached_property
    def _comparable(self) -> list[Variant]:
        """Size has no use for forms for speed that take far more kernels, or very many."""
        count = len(self._simplified_for_size.kernels)
        is_short = (
            count <= tuning.MOST_COMPARED_KERNELS
            and len(self._simplified_for_speed.kernels) < tuning.MORE_KERNELS * count
        )
        return [Variant.FOR_SIZE, Variant.FOR_SPEED] if is_short else [Variant.FOR_SIZE]

    def costs(self, variant: Variant) -> NpuCosts:
        """With every tensor still NHWC."""
        if variant not in self._costs:
            target, npu = self._context.target, self._npu
            program = self._program(variant)
            program = with_source(program, self._streamed) if self._streamed else program
            problem = Problem(program, self._region.params, self._staying, target, npu)
            kernels = KernelCosts(problem, target, npu, self._encodings, self._homes)
            self._costs[variant] = NpuCosts(problem, kernels)
        return self._costs[variant]

    def search(self, variant: Variant, effort: tuning.Effort) -> Search[NpuCosts]:
        """A new search, with the layouts that suit `effort`."""
        nhwc, baseline = self.costs(variant), self._baseline(variant)
        padding_price = effort.padding_price * baseline.cycles_per_byte
        problem = choose_layouts(nhwc.problem, nhwc.kernels, padding_price)
        return Search(NpuCosts(problem, nhwc.kernels), baseline, effort)

    def _baseline(self, variant: Variant) -> Baseline:
        if variant not in self._baselines:
            self._baselines[variant] = measure_baseline(self.costs(variant))
        return self._baselines[variant]

    def _program(self, variant: Variant) -> Program:
        npu, context = self._npu, self._context
        if variant is Variant.FOR_SPEED:
            return tuned(self._upright, npu, context, for_size=False)
        if variant is Variant.TRANSPOSED:
            assert self._transposed is not None
            return tuned(self._transposed, npu, context, for_size=False, stage="tuned-transposed")
        if variant in _REARRANGEMENTS:
            program = with_alternatives(self._rearranged[variant], npu, context, for_size=True)
            stage = f"tuned-{variant.name.lower()}"
            return tuned(program, npu, context, for_size=True, stage=stage)
        columns = variant is Variant.COLUMNS
        program = self._simplified(for_size=True) if columns else self._simplified_for_size
        program = with_alternatives(program, npu, context, for_size=True, columns=columns)
        stage = "tuned-columns" if columns else "tuned"
        return tuned(program, npu, context, for_size=True, stage=stage)

    @cached_property
    def _upright(self) -> Program:
        program = self._simplified_for_speed
        return with_alternatives(program, self._npu, self._context, for_size=False)

    @cached_property
    def _transposed(self) -> Program | None:
        return transposed(self._upright, self._npu.limits)

    @cached_property
    def _rearranged(self) -> dict[Variant, Program]:
        """The programs that do more work to need less SRAM, where there are any."""
        program = self._simplified_for_size
        ways = _REARRANGEMENTS if len(program.kernels) <= tuning.MOST_COMPARED_KERNELS else {}
        return {variant: found for variant, way in ways.items() if (found := way(program))}

    @cached_property
    def _lowerings_differ(self) -> bool:
        return _outline(self._simplified_for_size) != _outline(self._simplified_for_speed)

    @cached_property
    def _simplified_for_speed(self) -> Program:
        return self._simplified(for_size=False)

    @cached_property
    def _simplified_for_size(self) -> Program:
        return self._simplified(for_size=True)

    def _simplified(self, for_size: bool) -> Program:
        return simplified(self._region, self._npu, self._context, for_size=for_size)


def _outline(program: Program) -> list[object]:
    """Enough of a program to tell whether two lowerings of one region chose alike."""
    return [
        (k.operation, k.window, [(v.tensor.shape, v[1:]) for v in (*k.reads, k.ofm)])
        for k in program.kernels
    ]
