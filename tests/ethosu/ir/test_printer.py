import npuc
from npuc.ir import DType
from npuc_ethosu.ir.printer import format_program
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scalar, Scale, Size, Window
from support.builder import Net
from support.programs import boundary, kernel, program, temporary, weights


def test_only_what_differs_from_the_default_is_printed():
    x, y, z = boundary("x"), temporary("y", (1, 2, 8)), temporary('z\n"', (1, 1, 8))
    window = Window(3, 3, 2, 2, pad_left=1)
    convolution = kernel(
        Operation.CONV, x._replace(zero_point=-3), y, window=window, weights=weights(8, 3, 3, 8)
    )
    difference = kernel(
        Operation.SUB,
        y._replace(shape=Size(1, 1, 8), offset=8, dtype=DType.UINT8),
        z,
        ifm2=Scalar(5, DType.UINT8),
        swap=True,
        scale=Scale(3, 1),
        rounding=Rounding.NATURAL,
        activation=Activation(0, 6),
    )
    assert format_program(program(convolution, difference)).splitlines() == [
        '%0: int8[2x4x8] "x" boundary',
        '%1: int8[1x2x8] "y"',
        r'%2: int8[1x1x8] "z\n\""',
        "0: %1 = conv(%0 zp=-3) window=3x3 stride=2x2 pad=0x1 weights=8x3x3x8#a339c591",
        "1: %2 = sub(5, %1[1x1x8 @8 /16,8] as uint8) scale=3>>1 rounding=natural clamp=0..6",
    ]


def test_programs_are_dumped_after_lowering_and_the_transforms():
    net = Net()
    model = net.module(net.conv(net.input((1, 8, 8, 8)), 16, 3))
    first, second = {}, {}
    for dumps in first, second:
        npuc.compile(model, "ethos-u55-128", dump_ir=dumps.__setitem__)
    assert first == second
    for stage in "lowered", "simplified", "tuned":
        (text,) = (text for name, text in first.items() if name.endswith(f"speed-{stage}.ir"))
        assert "= conv(" in text
