import pytest

import npuc
from npuc.errors import InputError
from npuc.ir import is_dynamic
from npuc.passes import BindShapesOptions
from npuc.tflite import read_model, write_model
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.oracles import tflm
from support.passes import after, assert_ir, assert_left_alone
from support.shared import case_path
from support.zoo import open_batch, zoo

BATCH = {"open_axes": (0,)}


def bound(module, **shapes):
    return after(module, "bind-shapes", options=BindShapesOptions(shapes))


def dynamic(module):
    return [op.kind for function in module.functions for op in function.ops if is_dynamic(op)]


def any_size():
    """Converters write 1 for every open size, whether or not the operators agree."""
    net = Net()
    image = {"open_axes": (0, 1, 2)}
    y = net.conv(net.input((1, 5, 5, 3), name="image", **image), 4, padding="VALID", **image)
    y = net.max_pool(y, 2, **image)
    net.returns(net.mean(y, **BATCH)).signature("serve")
    net.model.signatures[0] = net.model.signatures[0]._replace(inputs=(("pixels", 0),))
    for value in (net.function.params[0], net.function.ops[0].output):
        value.type = net.like(value, (1, 1, 1, value.shape[3]), **image).type
    return net.module()


def test_the_batch_becomes_one_and_shape_arithmetic_folds():
    assert_ir(
        bound(open_batch().module()),
        """
        func @0(%0: int8[1,4,4,3]) {
          %1: int8[1,4,4,4] = CONV_2D(%0, const int8[4,3,3,3], const int32[4])
          %2: int8[1,64] = RESHAPE(%1, [1,64])
          %3: int8[1,3] = FULLY_CONNECTED(%2, const int8[3,64], const int32[3])
          return %3
        }
        """,
    )


def test_a_static_model_is_left_alone():
    assert_left_alone(read_model(zoo("stateful"), "model"), "bind-shapes")


def test_a_given_batch_runs_as_that_many_single_calls():
    source = open_batch().module()
    module = bound(source, image=(3, 4, 4, 3))
    (call,) = sampled_calls(module, 1)
    ((together,),) = tflm(write_model(module), [call])
    singly = run_calls(source, [[image[None]] for image in call[0]])
    assert_same([[row] for row in together], singly)


@pytest.mark.parametrize("name", ["image", "pixels", "input_0"])
def test_sizes_follow_through_the_graph(name):
    module = bound(any_size(), **{name: (1, 12, 9, 3)})
    assert [op.output.shape for op in module.main.ops] == [(1, 10, 7, 4), (1, 5, 3, 4), (1, 4)]
    assert not dynamic(module)


def test_what_stays_open_stays_on_the_cpu_with_that_reason():
    assert dynamic(bound(any_size())) == ["CONV_2D", "MAX_POOL_2D", "MEAN"]
    report = npuc.compile(any_size(), "ethos-u55-128").report
    assert report["summary"]["npu_operators"] == 0
    assert {fallback["rule"] for fallback in report["fallbacks"]} == {"dynamic-shape"}


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"imgae": (1, 8, 8, 3)}, "no input called 'imgae'; the names are 'image', 'pixels'"),
        ({"image": (8, 8, 3)}, r"cannot have the shape \[8, 8, 3\]: it is int8\[\?,\?,\?,3\]"),
        ({"image": (1, 8, 8, 1)}, "cannot have the shape"),
        ({"image": (1, 0, 8, 3)}, "cannot have the shape"),
        ({"image": (1, 10**6, 10**6, 3)}, "over the limit"),
        ({"image": (1, 2, 8, 3)}, "CONV_2D .* has no room for its window"),
    ],
)
def test_a_shape_that_cannot_be_is_refused(shapes, message):
    with pytest.raises(InputError, match=message):
        bound(any_size(), **shapes)


def test_a_size_that_the_model_fixes_further_in_is_named():
    net = Net()
    module = net.module(net.reshape(net.input((1, 2, 3), **BATCH), (1, 6), name="flat"))
    with pytest.raises(InputError, match=r"RESHAPE 'flat' cannot give the shape \[1, 6\]"):
        bound(module, input_0=(2, 2, 3))


def test_sizes_that_hang_on_data_stay_open():
    net = Net()
    x, size = net.input((1, 8), **BATCH), net.input((2,), "int32")
    part = net.op("SLICE", [x, [0, 0], size], net.like(x, (1, 1), open_axes=(0, 1)))
    found = net.op("WHERE", [x], net.tensor((1, 2), "int64", **BATCH))
    custom = net.op("CUSTOM:mine", [x], net.like(x, **BATCH))
    assert dynamic(bound(net.module(part, found, custom))) == ["SLICE", "WHERE"]
    assert "CUSTOM:mine" in dynamic(bound(net.module(), input_0=(2, 8)))


def loop(step):
    net = Net()
    x = net.input((1, 4), **BATCH)

    def condition(inner, count, _):
        return inner.op("LESS", [count, 2], inner.tensor((), "bool"))

    def body(inner, count, value):
        return inner.op("ADD", [count, 1]), step(inner, value)

    _, y = net.while_loop([net.constant(0), x], condition, body)
    for value in (y, *(function.params[1] for function in net.model.functions[1:])):
        value.type = x.type
    return net.module(y)


def test_a_loop_that_keeps_its_shapes_is_bound():
    module = bound(loop(lambda net, x: net.dense(x, 4, **BATCH)), input_0=(5, 4))
    assert not dynamic(module)
    assert module.functions[2].results[1].shape == module.main.results[0].shape == (5, 4)


def test_a_loop_that_grows_a_tensor_stays_dynamic():
    module = bound(loop(lambda net, x: net.concat([x, x], 0, **BATCH)))
    assert dynamic(module) == ["WHILE", "CONCATENATION"]


def test_a_keras_model_with_an_open_batch_is_one_region():
    report = npuc.compile(case_path("keras_dynamic_batch"), "ethos-u55-128").report
    assert (report["summary"]["regions"], report["fallbacks"]) == (1, [])
