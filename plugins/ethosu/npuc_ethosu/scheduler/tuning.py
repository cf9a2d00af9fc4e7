"""Every number that the scheduler was tuned with, and the reason for it.

None of them affects whether a schedule is correct. Facts of the hardware are the architecture's.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Family(NamedTuple):
    """The heights that a stripe plan chooses from, and whether it may keep weights in SRAM."""

    heights: Sequence[int]
    holds_weights: bool = True


class Spacing(NamedTuple):
    """The next stop is where the estimate has fallen by `gain`, or the SRAM grown by `growth`."""

    gain: float
    growth: float


# --- What the goals minimise ---

# With no budget, speed minimises cycles * bytes ** this: twice the SRAM must save 2% of the cycles.
SPEED_EXPONENT = 0.025
# Less SRAM than this share of what whole layers need is too little to give up any cycles for.
NEGLIGIBLE_SHARE = 1 / 8
# Past what whole layers need, the exponent grows by this: twice the SRAM must save 7%.
BEYOND_EXPONENT = 0.085
# Whatever SRAM it saves, speed is never slower than whole layers by more than this factor.
SLOWER_THAN_WHOLE = 1.02
# Size minimises bytes * cycles ** this: 1% less SRAM may cost up to 10% more cycles.
SIZE_EXPONENT = 0.1
# A cache buys only speed, so 1% less of it may cost only 1% more cycles.
CACHE_EXPONENT = 1.0
# Each stripe adds commands to the file. 1% more flash counts as this many per cent more cycles.
FLASH_WEIGHT = 0.4
# What a file holds beside weights and commands. Without it a tiny model could afford no stripes.
FILE_OVERHEAD_BYTES = 4096

# --- How far the search looks ---

# Stages. The cost table grows in proportion, and a longer cascade can still be run as two.
LONGEST_CASCADE = 40
# One height for all stages suits only a few: across strides, their stripes fall out of step.
LONGEST_UNIFORM = 2
# Families of stripe heights. Heights that divide one another keep a producer in step with its
# consumer, so that the rolling buffer between them holds no spare rows.
POWERS_OF_TWO = Family((1, 2, 4, 8, 16, 32, 64))
TRIPLES = Family((1, 3, 6, 12, 24, 48))
# On slow flash any price that shrinks stripes also buys room for their weights, and so misses the
# tall stripes without them, which can be smaller.
IN_PLACE = Family((1, 2, 3, 4, 6, 8, 12, 16), holds_weights=False)
# Stripe heights are chosen at a series of prices of SRAM. A step of about 2 halves a stripe.
PRICE_STEP = 2.5
# The first price, at which SRAM is nearly free. See `Effort` for the unit.
LOWEST_PRICE = PRICE_STEP**-4
# Above 1, the budgets of a Pareto front lie closer together at the small end, where a byte buys
# most cycles.
BUDGET_SPACING = 1.5
# The capacities for which partitions are estimated grow by this factor, from this many bytes.
CAPACITY_STEP, LEAST_STEPPED_BYTES = 1.03, 256
# A larger budget may be slower by this factor. The slack lets the front pass over most stops.
TOLERANCE = 1.009
# The stops of the front, in less SRAM than speed takes with no budget, and in more.
STOPS_BELOW, STOPS_ABOVE = Spacing(gain=0.985, growth=1.2), Spacing(gain=0.975, growth=1.5)
# Where the estimate stays above this share of the last stop's, SRAM must grow by this factor.
FLAT_SHARE, FLAT_GROWTH = 0.998, 2
# Trials take time in proportion to the stages. With more than the first number, the steps between
# stops are raised to a power in proportion, up to the second.
FINELY_STOPPED_STAGES, COARSEST_STOPS = 80, 3
# Of the slowdown that is estimated for less SRAM, this power is all but sure to come true.
SURE_SLOWDOWN = 0.5
# A trial is heavy if its region has this many bytes of weights, as it encodes most of them anew.
HEAVY_WEIGHT_BYTES = 700 << 10
# Such a region stops only where the estimate has fallen by this factor.
HEAVY_GAIN = 0.975
# It also stops at the sizes that a cache usually has, or a fraction of them, as does any region
# beside a cache.
ROUND_CAPACITIES = tuple(kib << 10 for kib in (24, 96, 192, 384, 768, 1536, 3072, 6144))
# The errors of its many large layers cancel, so these replace `SURE_SLOWDOWN` and `ESTIMATE_ERROR`.
HEAVY_SURE_SLOWDOWN, HEAVY_ESTIMATE_ERROR = 0.75, 1.12
# A simulation is seldom slower than the finished stream by this factor; a heavy one by the second.
SIMULATION_ERROR, HEAVY_SIMULATION_ERROR = 1.25, 1.07
# Stops go up to this multiple of the SRAM in which the estimate stops falling. One more holds all.
USEFUL_GROWTH = 2
# At each stop, so many partitions may be allocated, and so many of those that fit simulated.
ALLOCATIONS_AT_A_STOP, TRIALS_AT_A_STOP = 6, 2
# An estimate is seldom too high by this factor.
ESTIMATE_ERROR = 1.2
# A region is small if it has at most this many stages that can be striped, and so many in all.
SMALL_STAGES, SMALL_TOTAL = 48, 128
# With no budget, speed also searches for size, unless its cycles are below this multiple of the
# estimate in little SRAM. The second is for large regions, where that search is dear, and ends up
# in far less SRAM than the estimate is for.
SURE_MARGIN, LIKELY_MARGIN = 0.97, 1.02
# The transposed program is searched too if whole layers take at most this share of the cycles.
WORTH_TRANSPOSING = 0.97
# Size does not search the lowering for speed if it has this many times the kernels.
MORE_KERNELS = 2
# Nor does it even lower for speed, or try to do work twice, if its own program has more kernels
# than this.
MOST_COMPARED_KERNELS = 1000
# Beside a cache, the largest tensor that may stay in it shrinks by this ratio, this many times.
# Each placement needs a cost table of its own, so they are few and far apart.
SPILL_STEP, SPILL_STEPS = 3, 6
# For the same reason each proposes only this many partitions.
SPILL_BUDGETS = 12
# Trials take most of the compile time. With no budget, speed runs at most this many.
SPEED_TRIALS = 4
# When one is slower than its estimate, all in up to this multiple of its SRAM are taken to be so
# too, by this power of the error.
NEARBY_GROWTH, SHARED_ERROR = 1.1, 0.5
# Size may need several corrections of a cost table. It runs at most this many rounds, and fewer if
# the stages times the rounds would pass the second number.
SIZE_ROUNDS, SIZE_STAGE_ROUNDS = 20, 2000
# No schedule takes less than this share of the cycles of whole layers with every weight in SRAM.
QUICKEST_SHARE = 0.5
# Size first estimates only the partitions in up to this multiple of the least SRAM.
FIRST_LOOK = 1.3
# Last, size tries one partition that is estimated to take at most this share of the best's cycles,
# and to score worse by at most this factor.
QUICKER_SHARE, NEAR_TIE = 0.95, 1.02
# With more stages, the layers that set the peak take too few of the cycles to be worth that.
NEAR_TIE_STAGES = 500
# Size also tries partitions whose estimates are above `max_slowdown` by up to this factor.
NEAR_LIMIT = 1.12
# An estimate must be below this share of the best trial so far: it cannot tell smaller gains.
WORTH_A_TRIAL = 0.99
# With no budget, speed has so few trials that it can afford closer calls.
WORTH_A_SPEED_TRIAL = 0.995
# An allocation may exceed the live bytes by this factor before its cascades count as packing badly.
PACKING_LOSS = 1.01


class Effort(NamedTuple):
    """The settings of one search.

    A price of SRAM is in cycles for a byte, as a multiple of the region's cycles over its peak
    bytes. A byte of brick padding costs `padding_price`. Stages during which less than
    `striped_share` of the peak is live are only ever run whole. Stripe heights are chosen from each
    of `height_families`, at so many `prices`, or are one of `uniform_heights` for all stages. A
    cost table proposes partitions for so many `budgets`, and the memory planner may take
    `planner_effort` steps.
    """

    padding_price: float
    striped_share: float
    height_families: Sequence[Family]
    uniform_heights: Sequence[int]
    prices: int
    budgets: int
    planner_effort: int


# With room for whole layers, padding is nearly free, and only the largest layers need stripes.
FOR_SPEED = Effort(
    padding_price=0.01,
    striped_share=0.3,
    height_families=(POWERS_OF_TWO,),
    uniform_heights=(),
    prices=8,
    budgets=10,
    planner_effort=30_000,
)
# Without that room, padding displaces rows and weights, stripes go down to single rows, any layer
# may set the peak, and each byte that the planner loses shows.
FOR_SIZE = Effort(
    padding_price=0.3,
    striped_share=0.0,
    height_families=(POWERS_OF_TWO, TRIPLES, IN_PLACE),
    uniform_heights=(1, 2, 3, 4, 6, 8),
    prices=11,
    budgets=48,
    planner_effort=100_000,
)

# --- The cost of a stage ---

# A stripe of this many pixels is as efficient as the whole layer, bar its start, so it needs no
# block search of its own.
EFFICIENT_STRIPE_PIXELS = 256
# A consumer's halo shifts its producer's stripes, which leaves one short stripe more.
HALO_STRIPES = 0.5
# Blocks that read weights in place are chosen for this share of that memory's bandwidth, to leave
# the rest to prefetch.
IN_PLACE_BANDWIDTH_SHARE = 0.5
# Weight sizes are rounded to this many bits, so that layers of one shape share a block search.
WEIGHT_SIZE_BITS = 4
# Encoded weights may exceed their estimate by this factor. Encoding is too slow for every trial.
WEIGHT_SIZE_MARGIN = 1.02
# Weights that would not fit if they were smaller by this factor are not encoded to make sure.
WEIGHT_SIZE_ERROR = 1.1
# The least room for prefetch, in slices one brick deep: one loads while the other is read.
BUFFERED_SLICES = 2

# --- The quick estimate of prefetch ---

# The most of a lead that turns into cycles saved. Below 1, a sure gain now beats a possible one.
VALUE_OF_LEAD = 0.9
# Weights that are read again, as an LSTM's are, stay in SRAM given this multiple of their size.
REREAD_ROOM = 1.25
# Free SRAM is not contiguous: this share of a slice is lost between buffers.
FRAGMENTATION_SHARE = 0.3
# Slices are taken to be this many to the free SRAM, so that several can load ahead.
SLICES_IN_ROOM = 3
# Each further slice of a layer is a command, which fills and drains the pipeline.
SLICE_CYCLES = 400
# The share of the time reading in place that is lost to loads from the same memory.
CONTENTION_SHARE = 0.05

# --- The simulation of prefetch ---

# Commands are fetched from the constants' memory too. These are typical sizes for a kernel's
# command, which sets only the registers that changed, and for a DMA's.
KERNEL_COMMAND_BYTES, DMA_COMMAND_BYTES = 60, 28
# A load that must wait for the last command empties the pipeline.
RESTART_CYCLES = 150
# A command that reads the constants' memory for more than this share of its time would be held
# back by a load beside it.
MEMORY_BOUND_SHARE = 0.5
# A load lets at most so many contended commands pass. It is put off by a cycle only if they gain
# this much, as later loads are put off with it.
MOST_PASSED_COMMANDS, DELAY_PRICE = 4, 0.01
# Scales may stay where the constants are if reading them takes at most this share of the time.
SCALES_SHARE = 0.3
# Each slice of weights is a stream of its own, with headers and padding.
SLICE_OVERHEAD_BYTES = 32
# Loads further ahead than this multiple of the wanted lead, plus these cycles, only take up room.
LEAD_FACTOR, SPARE_LEAD_CYCLES = 2, 5000
# Past this many extents the free list merges its oldest, so that each search of it stays short.
MOST_EXTENTS = 64
