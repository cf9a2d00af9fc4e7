"""The random choices that go into a generated model."""

import math

from hypothesis import strategies as st

from npuc.ir import DType
from npuc.ir.windows import dilated
from support.builder import Net


class Draft:
    """A model under construction, and the choices that go into it.

    Structure comes from Hypothesis, so that it shrinks. Weights and scales come from a seed.
    """

    def __init__(self, draw, dtype):
        self.draw = draw
        self.net = Net(draw(st.integers(0, 2**16)), dtype)

    def number(self, low, high):
        return self.draw(st.integers(low, high))

    def choice(self, *options):
        return self.draw(st.sampled_from(options))

    def flag(self):
        return self.draw(st.booleans())

    def depth(self):
        return self.choice(1, 2, 3, 5, 8, 12, 16, 17, 24, 33, 40)

    def axis(self, x):
        return self.number(-len(x.shape), len(x.shape) - 1)

    def activation(self):
        return self.choice("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")

    def shape(self, rank):
        if self.number(0, 9) == 9:
            return self._lopsided(rank)
        if rank == 4:
            return self.choice(1, 1, 1, 1, 2), self.number(1, 20), self.number(1, 20), self.depth()
        return *(self.number(1, 6) for _ in range(rank - 1)), self.depth()

    def _lopsided(self, rank):
        """One axis that is longer than a block, a window or a register can take."""
        shape = [self.choice(1, 1, 2, 3) for _ in range(rank)]
        shape[self.number(rank > 3, rank - 1)] = self.choice(65, 130, 257, 300, 1100, 4200)
        return tuple(shape)

    def scaling(self, scale, dtype=None):
        """A scale near `scale`, at times a power of two or far off, and any zero point."""
        dtype, rng = dtype or self.net.dtype, self.net.rng
        if dtype is DType.FLOAT32:
            return {}
        octaves = 1.2 if rng.random() < 0.9 else 5
        power = math.log2(scale) + rng.uniform(-octaves, octaves)
        low, high = (0, 0) if dtype is DType.INT16 else dtype.limits
        centre = (low + high + 1) // 2
        zero_point = rng.choice([centre, low, high, *rng.integers(low, high + 1, 5)])
        return {
            "scale": 2 ** (round(power) if rng.random() < 0.15 else power),
            "zero_point": zero_point,
        }

    def near(self, x, gain=1.0):
        return self.scaling(x.scale * gain, x.dtype)

    def input(self, shape):
        wide = self.net.dtype is DType.INT16
        scale = 10 ** self.net.rng.uniform(-2.2, -0.8) / (256 if wide else 1)
        return self.net.input(shape, **self.scaling(scale))

    def partner(self, x, shape, same_scale=False):
        """Another operand: an input or a constant."""
        scaling = (
            {"scale": x.scale or None, "zero_point": x.zero_point} if same_scale else self.near(x)
        )
        return self.choice(self.net.input, self.net.random)(shape, x.dtype, **scaling)

    def broadcast(self, shape):
        kept = shape[self.choice(0, 0, self.number(0, len(shape))) :]
        return kept if self.flag() else tuple(self.choice(size, 1) for size in kept)

    def window(self, x, largest=5, dilations=(1,)):
        """The kernel, stride, padding and dilation of a window that fits `x`."""
        kernel = [self.choice(1, 3, self.number(1, largest)) for _ in "hw"]
        stride = [self.choice(1, 1, 1, 2, 2, 3, 4, 5) for _ in "hw"]
        dilation = [self.choice(*dilations) for _ in "hw"]
        fits = all(dilated(kernel[i], dilation[i]) <= x.shape[1 + i] for i in (0, 1))
        padding = self.choice("SAME", "VALID") if fits else "SAME"
        window = {"kernel": kernel, "stride": stride, "padding": padding}
        return window | ({"dilation": dilation} if len(dilations) > 1 else {})

    def weighted(self, x):
        # LiteRT, the only oracle for uint8, wants a bias.
        bias = x.dtype in (DType.UINT8, DType.FLOAT32) or self.choice(True, True, False)
        return {"per_channel": self.flag(), "bias": bias, **self.near(x)}
