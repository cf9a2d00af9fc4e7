import json

import npuc
from support.backends import Accelerator, assert_exact, installed
from support.builder import Net


def mixed():
    """Odd sizes and two types, and one input that both regions read."""
    net = Net()
    a, b, c = net.input((1, 15)), net.input((1, 45), "int16"), net.input((1, 105))
    later = net.add(net.l2_normalize(net.dense(c, 15)), a)
    return net.module(net.dense(b, 7), net.dense(a, 33), later)


def compile_with(module, pack_io):
    dumps = {}
    plugin = Accelerator("a", "FULLY_CONNECTED ADD")
    with installed(plugin, options=f"pack_io: {pack_io}") as target:
        compilation = npuc.compile(module, target, dump_ir=dumps.__setitem__)
        assert_exact(compilation)
    return compilation, dumps[max(dumps)]


def test_packing_costs_no_byte_and_no_operator():
    assert compile_with(mixed(), True)[0].tflite == compile_with(mixed(), False)[0].tflite


def test_members_are_aligned_views_of_their_pack():
    compilation, _ = compile_with(mixed(), True)
    assert len(compilation.regions) == 2
    for region in compilation.regions:
        for pack, values in zip(region.packs, (region.inputs, region.outputs), strict=True):
            assert [value for value, _ in pack.members] == list(values)
            for value, offset in pack.members:
                assert offset % 16 == pack.offset % 16 == 0
                assert pack.offset + offset == compilation.module.offsets[value]
                assert offset + value.type.size_bytes <= pack.size_bytes


def test_packs_show_in_the_ir_and_the_description_only_when_on():
    for pack_io in (True, False):
        compilation, ir = compile_with(mixed(), pack_io)
        files = compilation.files()
        described = json.loads(files["model.commands.json"])["regions"][0]
        assert ir.count(" PACK_IO(") == ir.count(" UNPACK_IO(") == 4 * pack_io
        assert (described["packed_input"] is not None) == pack_io
        assert (b"pack inputs into" in files["model.commands.txt"]) == pack_io


def test_a_region_with_one_input_and_one_output_is_left_alone():
    net = Net()
    compilation, ir = compile_with(net.module(net.dense(net.input((1, 8)), 8)), True)
    assert compilation.regions[0].packs is None
    assert "PACK_IO" not in ir
