from npuc.ir import DType, Function, dependencies, is_dynamic
from npuc.ir import analyses as ask
from npuc.tflite import read_model
from support.builder import Net
from support.zoo import open_batch, zoo


def test_values_come_once_each_in_first_seen_order():
    net = Net()
    x, unused = net.input((2,)), net.input((2,), "float32")
    offset = net.random((2,))
    a = net.add(offset, x)
    b = net.add(a, a)
    function = net.returns(b, b).function
    assert ask.all_values(function) == [x, unused, offset, a, b]
    assert ask.bound_values(function) == [x, unused, a, b]
    assert ask.free_values(function) == [offset]
    assert ask.free_values(Function("part", ops=function.ops[1:])) == [a]
    assert ask.use_counts(function) == {offset: 1, x: 1, a: 2, b: 2}
    assert ask.all_dtypes(function) == {DType.INT8, DType.FLOAT32}


def test_substitution_binds_only_the_dimensions_named():
    x = Net().input((1, 1, 1, 3), open_axes=(0, 1, 2))
    batch, height, _ = ask.free_dimensions([x])
    bound = ask.substitute(x, {batch: 2, height: 96})
    assert (bound.shape, bound.open_axes) == ((2, 96, 1, 3), (2,))


def test_a_slice_with_constant_bounds_is_not_data_dependent():
    ops = open_batch().function.ops
    assert [op.kind for op in ops if ask.is_data_dependent(op)] == ["RESHAPE"]
    assert [op.kind for op in ops if not is_dynamic(op)] == ["STRIDED_SLICE", "PACK"]


def test_a_constant_is_non_negative_by_its_real_values_however_rearranged():
    net = Net()
    stored = [[-5, 0], [3, 9]]
    above, below = (net.constant(stored, "int8", 0.1, zero_point) for zero_point in (-5, -4))
    moved = [net.transpose(net.reshape(value, (1, 4)), (1, 0)) for value in (above, below)]
    assert [ask.is_non_negative_constant(value) for value in moved] == [True, False]
    assert not ask.is_non_negative_constant(net.reshape(above, (4,), zero_point=0))
    assert not ask.is_non_negative_constant(net.input((2,)))


def test_effects_depend_on_the_effect_before():
    function = read_model(zoo("stateful"), "model").main
    needs = {op.kind: {each.kind for each in ops} for op, ops in dependencies(function).items()}
    assert needs["VAR_HANDLE"] == {"CALL_ONCE"}
    assert needs["ADD"] == {"WHILE", "READ_VARIABLE"}
    assert needs["ASSIGN_VARIABLE"] == {"VAR_HANDLE", "ADD", "READ_VARIABLE"}
