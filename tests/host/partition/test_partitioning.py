import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npuc
from npuc.backend import Claim, LateRefusalError, Refusal
from npuc.hookspecs import hookimpl
from npuc.ir.rewriter import Rewriter
from npuc.registry.calling import ContractError
from support.backends import Accelerator, assert_exact, backends_of, installed, kinds
from support.builder import Net

DENSE = "FULLY_CONNECTED"


def chain(length=3):
    net = Net()
    x = net.input((1, 8))
    for index in range(length):
        x = net.dense(x, 8, name=f"layer{index}")
    return net.module(x)


def diamond():
    net = Net()
    top = net.dense(net.input((1, 8)), 8)
    return net.module(net.add(net.dense(top, 8), net.l2_normalize(top)))


def compile_with(module, *accelerators, **settings):
    with installed(*accelerators, **settings) as target:
        compilation = npuc.compile(module, target)
        assert_exact(compilation)
        assert compilation.report
        return compilation


@st.composite
def random_models(draw):
    """A graph, and for each operator by name the accelerators that take it."""
    net = Net()
    values = [net.input((1, 6)) for _ in range(draw(st.integers(1, 3)))]
    takers = {}
    for index in range(draw(st.integers(1, 12))):
        a, b = (draw(st.sampled_from(values)) for _ in range(2))
        name = f"op{index}"
        values.append(
            net.add(a, b, name=name) if draw(st.booleans()) else net.dense(a, 6, name=name)
        )
        takers[name] = draw(st.sampled_from(["", "a", "b", "ab"]))
    extra = draw(st.lists(st.sampled_from(values), max_size=3))
    return net.module(*(value for value in values if not value.users), *extra), takers


@settings(max_examples=50)
@given(random_models(), st.booleans())
def test_random_graphs_over_three_backends(drawn, binds):
    module, takers = drawn
    plugins = [Accelerator(n, lambda op, n=n: n in takers[op.output.name]) for n in "ab"]
    compilation = compile_with(module, *plugins, options=f"bind_constants: {binds}")
    assert backends_of(compilation) == [names[:1] or "reference_cpu" for names in takers.values()]
    placed = [source.name for op in compilation.module.main.ops for source in op.sources]
    assert sorted(placed) == sorted(takers)


def test_a_cpu_operator_on_one_side_of_a_diamond_makes_two_regions():
    compilation = compile_with(diamond(), Accelerator("a", f"{DENSE} ADD"))
    assert kinds(compilation.module.main) == ["CUSTOM:a", "L2_NORMALIZATION", "CUSTOM:a"]


def test_a_shared_input_enters_once_and_a_reused_output_leaves_once():
    net = Net()
    x = net.input((1, 8))
    y = net.add(net.dense(x, 8), x, name="y")
    z = net.add(y, y, name="z")
    module = net.module(net.l2_normalize(y), net.softmax(y), z, z)
    (region,) = compile_with(module, Accelerator("a", f"{DENSE} ADD")).regions
    assert [value.name for value in region.inputs] == ["input_0"]
    assert [value.name for value in region.outputs] == ["y", "z"]


@pytest.mark.parametrize(("binds", "inputs"), [(True, 1), (False, 5)])
def test_constants_are_bound_or_passed(binds, inputs):
    plugin = Accelerator("a", DENSE)
    (region,) = compile_with(chain(2), plugin, options=f"bind_constants: {binds}").regions
    assert len(region.inputs) == len(region.function.params) == inputs
    assert len(plugin.requests[0].constants) == inputs - 1
    assert any(v.data is not None for op in region.function.ops for v in op.operands) == binds


def test_all_regions_of_a_backend_share_one_constants_tensor_and_one_scratch():
    first, second = compile_with(diamond(), Accelerator("a", f"{DENSE} ADD")).regions
    assert first.call.inputs[1:4] == second.call.inputs[1:4]
    assert (first.name, second.name) == ("model_a_main_0", "model_a_main_1")


def test_the_backends_own_passes_run_on_each_region_alone():
    seen = []
    plugin = Accelerator("a", DENSE, region_passes=(lambda f, _: seen.append(kinds(f)),))
    compile_with(diamond(), plugin)
    assert seen == [[DENSE, DENSE]]


def test_a_region_pass_that_breaks_its_region_is_caught():
    def erase(region, context):
        with Rewriter(region) as rw:
            rw.erase(region.ops[0])

    with pytest.raises(ContractError, match="region pass"):
        compile_with(chain(), Accelerator("a", DENSE, region_passes=(erase,)))


def test_the_body_of_a_loop_is_compiled_too():
    net = Net()
    counter = net.input((1,), "int32")

    def condition(net, n, x):
        return net.op("LESS", [n, net.constant([3])], net.tensor((1,), "bool"))

    def body(net, n, x):
        y = net.dense(x, 8, zero_point=x.zero_point)
        return net.op("ADD", [n, net.constant([1])]), y

    start = net.op("MUL", [counter, net.constant([0])])
    before = net.dense(net.input((1, 8)), 8)
    _, after = net.while_loop([start, before], condition, body)
    compilation = compile_with(net.module(net.add(after, before)), Accelerator("a", DENSE))
    assert [region.name for region in compilation.regions] == ["model_a_main_0", "model_a_body_0"]


def test_effects_keep_their_order_even_at_the_cost_of_a_region():
    net = Net()
    handle = net.op("VAR_HANDLE", [], net.tensor((), "resource"), shared_name="v")
    y = net.dense(net.input((1, 8)), 8)
    net.op("ASSIGN_VARIABLE", [handle, y], [])
    read = net.op("READ_VARIABLE", [handle], net.like(y))
    compilation = compile_with(net.module(net.dense(read, 4)), Accelerator("a", DENSE))
    order = [kind for kind in kinds(compilation.module.main) if kind != "VAR_HANDLE"]
    assert order == ["CUSTOM:a", "ASSIGN_VARIABLE", "READ_VARIABLE", "CUSTOM:a"]


class Patterns(Accelerator):
    """Also claims the first and the last operator as one."""

    @hookimpl
    def npuc_annotate(self, function):
        yield from super().npuc_annotate(function)
        yield Claim((function.ops[0], function.ops[-1]), "ends")


def test_a_pattern_takes_an_operator_that_is_refused_by_itself():
    net = Net()
    module = net.module(net.softmax(net.dense(net.input((1, 8)), 8)))
    operators = compile_with(module, Patterns("a", DENSE)).report["operators"]
    assert [(op["backend"], op["pattern"]) for op in operators] == [("a", "ends")] * 2


def test_a_pattern_that_would_form_a_cycle_is_dropped():
    report = compile_with(diamond(), Patterns("a", DENSE)).report
    assert [op["backend"] for op in report["operators"]] == ["a", "a", *["reference_cpu"] * 2]
    assert report["fallbacks"][-1]["rule"] == "pattern-cycle"


def test_a_pin_breaks_up_a_pattern():
    pin = "placement: [{name: layer1, backend: reference_cpu}]"
    compilation = compile_with(chain(2), Patterns("a", DENSE), extra=pin)
    assert backends_of(compilation) == ["a", "reference_cpu"]


def reviewing(answer):
    class Reviewer(Accelerator):
        @hookimpl
        def npuc_partition(self, ops):
            return answer(ops)

    return Reviewer("a", f"{DENSE} ADD")


def test_a_backend_may_split_a_region():
    compilation = compile_with(chain(), reviewing(lambda ops: [Claim(ops[:1])]))
    assert [len(region.function.ops) for region in compilation.regions] == [1, 2]


def test_a_backend_may_refuse_a_region_that_is_too_small():
    plugin = reviewing(lambda ops: [Refusal(ops[0], "small", "no gain")] * (len(ops) == 1))
    report = compile_with(diamond(), plugin).report
    assert report["summary"]["regions"] == 1
    assert [cause["rule"] for cause in report["fallbacks"]] == ["kind", "small"]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (lambda ops: [Claim((ops[0], ops[2]))], "into a cycle"),
        (lambda ops: [Claim(ops[:2]), Claim(ops[1:])], "in two regions"),
        (lambda ops: [Claim(chain().main.ops)], "not asked about"),
    ],
)
def test_a_bad_split_is_the_backends_fault(answer, fault):
    with pytest.raises(ContractError, match=f"npuc_partition of the backend a .*{fault}"):
        compile_with(chain(), reviewing(answer))


def refuse_layer1(region):
    for op in region.ops:
        if op.output.name == "layer1":
            raise LateRefusalError(Refusal(op, "late", "it will not schedule"))


class RefusesInOptimize(Accelerator):
    @hookimpl
    def npuc_optimize(self, region, request, context):
        refuse_layer1(region)
        yield from super().npuc_optimize(region, request, context)


class RefusesInCodegen(Accelerator):
    @hookimpl
    def npuc_codegen(self, region, candidate, offsets, constants):
        refuse_layer1(region)
        return super().npuc_codegen(region, candidate, offsets, constants)


@pytest.mark.parametrize("plugin", [RefusesInOptimize, RefusesInCodegen])
def test_a_late_refusal_moves_the_operator_to_the_next_backend(plugin):
    compilation = compile_with(chain(), plugin("a", DENSE), Accelerator("b", DENSE))
    assert backends_of(compilation) == ["a", "b", "a"]
    refusal = {"backend": "a", "rule": "late", "reason": "it will not schedule"}
    assert compilation.report["operators"][1]["refusals"] == [refusal]


def test_a_crash_in_a_backend_is_never_a_fallback():
    class Crashes(Accelerator):
        @hookimpl
        def npuc_codegen(self):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        compile_with(chain(), Crashes("a", DENSE))


def test_an_operator_that_no_backend_knows_passes_through():
    net = Net()
    module = net.module(net.op("CUSTOM:mine", [net.dense(net.input((1, 8)), 8)], options=b"abc"))
    with installed(Accelerator("a", DENSE)) as target:
        compilation = npuc.compile(module, target)
    last = compilation.module.main.ops[-1]
    assert (last.kind, last.attrs.options) == ("CUSTOM:mine", b"abc")


def test_what_is_still_dynamic_stays_on_the_cpu():
    net = Net()
    x = net.input((1, 8), open_axes=[1])
    module = net.module(net.op("RELU", [x], net.like(x, open_axes=[1])))
    (cause,) = compile_with(module, Accelerator("a", "RELU")).report["fallbacks"]
    assert cause["rule"] == "dynamic-shape" and "--input-shape" in cause["remedy"]
