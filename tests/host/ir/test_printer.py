from npuc.ir import Device, format_module
from support.builder import Net


def test_a_line_shows_types_constants_unusual_attributes_devices_and_names():
    net = Net()
    scaling = {"scale": 0.5, "zero_point": -3}
    x = net.input((1, 4, 4, 2), open_axes=(0,), name="line\nbreak", **scaling)
    y = net.conv(x, 3, stride=(2, 1), bias=False, name="conv", **scaling)
    module = net.module(net.mean(y, name="mean"))
    conv, mean = module.main.ops
    conv.device = conv.output.device = Device("ethosu")
    mean.output.device = Device(memory="sram")
    module.offsets[mean.output] = 32
    assert format_module(module).splitlines() == [
        "func @0(%0: int8[?,4,4,2] q(0.5,-3)) {  # 'line\\nbreak'",
        "  %1: int8[1,2,4,3] q(0.5,-3) = CONV_2D(%0, const int8[3,3,3,2] q(axis 0), _) stride_h=2"
        " on ethosu  # 'conv'",
        "  %2: int8[1,3] q(0.5,-3) in sram at 32 = MEAN(%1, [1,2])  # 'mean'",
        "  return %2",
        "}",
    ]
