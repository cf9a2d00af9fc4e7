"""The hardware settings that npuc can use but nobody has been seen to run, and who may use them.

A setting is seen if one of Vela's streams or of TVM's end-to-end tests has it. This module is
loaded with every target file, so it imports nothing heavy.
"""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

WORTHWHILE = 0.01  # the share of the cycles or of the SRAM for which a setting is risked

_U55 = ("ethos-u55", "ethos-u65")
_U85 = ("ethos-u85",)


class Setting(Enum):
    """One row of the table. `key` is its name in target files and reports.

    `products` are the starts of the names of the accelerators on which it is unconfirmed. Each
    generation finds its rows in a finished stream, and has a probe for each of them.
    """

    ZERO_STRIDE = (
        "zero-stride",
        _U55 + _U85,
        "an input with a stride of 0",
        "Borders, tiling, products of two broadcast operands",
        "Vela and Arm's Linux driver compute addresses with one formula, and ask only that "
        "strides be aligned.",
    )
    OVERLAPPING_PIXELS = (
        "overlapping-pixels",
        _U55 + _U85,
        "an input whose pixels or rows share bytes",
        "First layers with few channels",
        "The same formula.",
    )
    ROLLING_ZERO_INSERTION = (
        "rolling-zero-insertion",
        _U55,
        "a rolling buffer under zero insertion",
        "Transposed convolutions in stripes",
        "Vela's rolling buffers wrap under nearest upscaling.",
    )
    NATURAL_MUL = (
        "natural-mul",
        _U55 + _U85,
        "natural rounding in MUL",
        "SOFTMAX, large averages, index arithmetic, TOSA",
        "Vela's streams for ExecuTorch's TOSA files have it, on all three generations.",
    )
    NATURAL_ADD = (
        "natural-add",
        _U55 + _U85,
        "natural rounding in ADD, SUB or SHL",
        "The int32 steps of SOFTMAX, where it changes no value; TOSA",
        "Vela's streams for ExecuTorch's TOSA files have it in ADD, on all three generations. "
        "Vela's SVDF sets it in an ADD that shifts nothing, and Vela on a U85 in SUB, so those do "
        "not count.",
    )
    TYPE_PAIRS = (
        "type-pairs",
        _U55 + _U85,
        "a change of type that Vela does not give that kind of operation",
        "Merged requantizations",
        "Vela's tables of legal types.",
    )
    RESHAPED_BLOCKDEP = (
        "reshaped-blockdep",
        _U55 + _U85,
        "a BLOCKDEP above 0 across a reshaped view",
        "Overlap of an operation with the one that writes its input",
        "BLOCKDEP counts blocks, whatever their addresses. An older Vela's output can have it, "
        "but 5.2.0 always writes 0 there.",
    )
    DMA_WAIT_1 = (
        "dma-wait-1",
        ("ethos-u65",),
        "DMA_WAIT 1",
        "Weight prefetch",
        "Vela's rule for waits gives it, though none of its streams needs it.",
    )
    DMA_WAIT_2 = (
        "dma-wait-2",
        _U85,
        "DMA_WAIT 2 or 3",
        "Weight prefetch",
        "The same rule. Vela's streams for the U85 have DMA_WAIT 1.",
    )
    STRIPED_CHAIN = (
        "striped-chain",
        _U85,
        "a chain of operations that is cut into stripes",
        "Cascades through residual additions",
        "Each stripe is a whole chain, and its registers are those of Vela's other stripes.",
    )
    NHWC_ROLLING_BUFFER = (
        "nhwc-rolling-buffer",
        _U85,
        "a rolling buffer that is NHWC, or is a second operand",
        "Cascades over few channels, or through sums",
        "All feature maps have the same tile registers, and TVM ran such buffers on a U55.",
    )
    POOL_ZERO_POINT = (
        "pool-zero-point",
        _U85,
        "an input zero point in a pool that sums a window",
        "MEAN and SUM",
        "Vela has one in 1x1 sums, and TVM ran such pools on a U55.",
    )
    NARROW_INT16_SUMS = (
        "narrow-int16-sums",
        _U85,
        "an int16 convolution with 32-bit accumulators",
        "int16 layers with int32 biases, and resizes, which need 31-bit multipliers",
        "Vela's rule for accumulators gives it to a convolution that is not scaled.",
    )

    def __init__(
        self, key: str, products: tuple[str, ...], meaning: str, uses: str, evidence: str
    ) -> None:
        self.key, self.products = key, products
        self.meaning, self.uses, self.evidence = meaning, uses, evidence


def settings_of(accelerator: str) -> list[Setting]:
    """Those that are unconfirmed on an accelerator, in the table's order."""
    return [setting for setting in Setting if accelerator.startswith(setting.products)]


def setting_named(name: str) -> Setting:
    """In any letter case, and with `_` for `-`."""
    by_key = {setting.key: setting for setting in Setting}
    key = name.strip().lower().replace("_", "-")
    if key not in by_key:
        raise ValueError(f"unknown setting '{name}'; choose from {', '.join(by_key)}")
    return by_key[key]


class Permits(NamedTuple):
    """What one compile may use. `Architecture.permits` carries it to each choice.

    `doubted` are the accelerator's unconfirmed settings, less those that the target allows. The
    last five fields turn off what Vela does too, to find which of them a board's fault needs.
    """

    doubted: frozenset[Setting] = frozenset()
    conservative: bool = False
    cascades: bool = True
    prefetch: bool = True
    block_overlap: bool = True
    chains: bool = True
    fast_decoder: bool = True

    def trusts(self, *settings: Setting) -> bool:
        """Whether they may be used for any gain, however small."""
        return self.doubted.isdisjoint(settings)

    def allows(self, *settings: Setting) -> bool:
        """Whether they may be used to keep an operator on the NPU, or to meet a budget."""
        return not self.conservative or self.trusts(*settings)

    def pays(self, settings: Iterable[Setting], saved: float, total: float) -> bool:
        """Whether to use them to save that much of a region's `total` cycles or SRAM."""
        if self.trusts(*settings):
            return saved > 0
        return not self.conservative and saved > 0 and saved >= WORTHWHILE * total
