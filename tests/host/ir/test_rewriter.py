from npuc.ir import Device, Op, Rewriter, clone, format_module, rewrite, verify
from npuc.ir.rewriter import twin
from npuc.ir.visitor import visit
from npuc.tflite import read_model
from support.builder import Net
from support.passes import kinds
from support.zoo import zoo


def chain(*operators):
    net = Net()
    x = net.input((1, 4))
    for kind in operators:
        x = net.op(kind, [x], net.like(x, name=kind.lower()))
    return net.module(x)


def unary(kind, x):
    return Op(kind, (x,), (twin(x),))


def test_insertions_at_one_spot_keep_their_order_and_may_nest():
    module = chain("ABS", "NEG")
    first, last = module.main.ops
    x = first.input(0)
    with Rewriter(module.main) as rw:
        sin = rw.insert(unary("SIN", x), after=first)
        rw.insert(unary("COS", x), after=first)
        rw.insert(unary("EXP", x), before=sin)
        rw.insert(unary("LOG", x), before=last)
        rw.insert(unary("TANH", x))
        assert kinds(module) == ["ABS", "NEG"]
    assert kinds(module) == ["ABS", "EXP", "SIN", "COS", "LOG", "NEG", "TANH"]
    verify(module)


def test_a_replacement_stands_for_all_it_replaces_and_keeps_their_device():
    module = chain("ABS", "NEG")
    first, last = module.main.ops
    with Rewriter(module.main) as rw:
        rw.set_device(last, Device("reference_cpu"))
        rw.replace([first, last], [Op("SIN", first.inputs, last.outputs)])
    verify(module)
    (op,) = module.main.ops
    assert [source.kind for source in op.sources] == ["ABS", "NEG"]
    assert (op.device, op.output.name) == (Device("reference_cpu"), "neg")
    assert list(module.main.params[0].users) == [op]


def test_a_result_keeps_its_name_and_all_its_places():
    module = chain("ABS", "NEG")
    first, last = module.main.ops
    with Rewriter(module.main) as rw:
        rw.set_results([last.output, first.input(0), last.output])
        rw.replace_uses(last.output, first.output)
        rw.erase(last)
    verify(module)
    assert [value.name for value in module.main.results] == ["neg", "input_0", "neg"]


def test_an_operator_that_reads_a_value_twice_uses_it_until_both_are_gone():
    net = Net()
    x, y = net.input((2,)), net.input((2,))
    net.add(x, x)
    (op,) = net.function.ops
    with Rewriter(net.function) as rw:
        rw.set_input(op, 0, y)
        assert rw.is_used(x)
        rw.set_input(op, 1, y)
        assert not rw.is_used(x)


def test_setting_what_is_there_already_is_no_change():
    module = chain("ABS")
    (op,) = module.main.ops
    with Rewriter(module.main) as rw:
        rw.set_type(op.output, op.output.type)
        rw.set_device(op, Device())
    assert not rw.changed


def test_editing_a_clone_leaves_the_original():
    module = read_model(zoo("stateful"), "model")
    before = format_module(module)
    copy = clone(module)
    assert format_module(copy) == before
    rewrite(copy, lambda op, rw: rw.erase(op))
    assert format_module(module) == before
    verify(module)


def test_a_long_run_of_insertions_needs_no_recursion():
    module = chain("ABS")
    (op,) = module.main.ops
    with Rewriter(module.main) as rw:
        for _ in range(5000):
            op = rw.insert(unary("NEG", op.output), after=op)
    verify(module)
    assert len(module.main.ops) == 5001


def test_a_body_inherits_what_its_own_device_leaves_open():
    module = read_model(zoo("stateful"), "model")
    loop = module.main.ops[0]
    loop.device = Device("reference_cpu", "sram")
    count, dense = module.functions[loop.attrs.body_subgraph_index].ops[::-1]
    dense.device = Device("ethosu")
    seen = {}

    def note(op, rw):
        seen.update({item: rw.device_of(item) for item in (op, *op.outputs)})

    assert not rewrite(module, note)
    assert seen[count] == Device("reference_cpu", "sram")
    assert seen[dense] == seen[dense.output] == Device("ethosu", "sram")
    assert seen[module.main.ops[-1]] == Device()
    assert next(visit(module)) == (module.main, Device())
