"""Hypothesis strategies for models with odd shapes, paddings, scales and zero points."""

from hypothesis import strategies as st

from npuc.ir.printer import format_module
from support.blocks import BLOCKS, classifier, convolution
from support.compare import sampled_calls
from support.drafts import Draft
from support.layers import LAYERS
from support.quirks import add_quirks

_MOST_ELEMENTS = 30_000
_BACKBONE = ("conv", "conv", "conv", "depthwise", "depthwise", "max_pool", "average_pool")


class Case:
    """A model, and a call for each kind of input. It prints as its IR."""

    def __init__(self, draft, results):
        add_quirks(draft)
        self.data = draft.net.tflite(*results)
        self.module = draft.net.module()
        self.calls = sampled_calls(self.module)

    def __repr__(self):
        return f"\n{format_module(self.module)}"


def _listed(results):
    return results if isinstance(results, list) else [results]


@st.composite
def single_operators(draw, name, dtype):
    draft = Draft(draw, dtype)
    build, _, ranks = LAYERS[name]
    return Case(draft, _listed(build(draft, draft.input(draft.shape(draft.choice(*ranks))))))


@st.composite
def graphs(draw, dtype):
    """Up to eight layers, half of them a CNN's, with branches, joins and several outputs."""
    draft = Draft(draw, dtype)
    source = draft.input((1, draft.number(4, 32), draft.number(4, 32), draft.depth()))
    made = []
    for _ in range(draft.number(2, 8)):
        small = (x for x in made if str(x.dtype) == dtype and x.type.elements < _MOST_ELEMENTS)
        usable = [source, *small]
        x = usable[-1] if draft.number(0, 3) < 3 else draft.choice(*usable)
        made += _listed(_next_layer(draft, x, usable))
    return Case(draft, [x for x in made if not x.users or draft.number(0, 7) == 7])


@st.composite
def networks(draw, dtype, blocks=BLOCKS):
    """A CNN of up to ten blocks, on an image large enough to be worth running in stripes."""
    draft = Draft(draw, dtype)
    size, length = (draft.number(9, 72), draft.number(3, 56)), draft.number(40, 400)
    size = draft.choice(size, size, size, (1, length), (length, 1))
    shape = 1, *size, draft.choice(1, 3, 3, 4, 8, 16)
    x = convolution(draft, draft.input(shape))
    taps = []
    for _ in range(draft.number(2, 9)):
        if draft.number(0, 11) == 11:
            taps.append(x)
        x = draft.choice(*blocks)(draft, x)
    if draft.flag():
        classifier(draft, x)
    made = (y for op in draft.net.function.ops for y in op.outputs)
    ends = [y for y in made if not y.users and y.shape]
    return Case(draft, list(dict.fromkeys(ends + taps)))


def _next_layer(draft, x, earlier):
    twins = [other for other in earlier if other.shape == x.shape and other is not x]
    if twins and draft.flag():
        other = draft.choice(*twins)
        return draft.net.add(x, other, **draft.scaling(x.scale + other.scale))
    names = [
        name
        for name, (_, dtypes, ranks) in LAYERS.items()
        if str(x.dtype) in dtypes and len(x.shape) in ranks
    ]
    if len(x.shape) == 4 and draft.flag():
        names = _BACKBONE
    return LAYERS[draft.choice(*names)].build(draft, x) if names else []
