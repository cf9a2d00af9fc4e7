import json
from dataclasses import replace

import numpy as np
import pytest

import npuc
from npuc import registry
from npuc.backend import Pass
from npuc.emit import provenance
from npuc.hookspecs import hookimpl
from npuc.ir.printer import format_module
from npuc.ir.rewriter import Rewriter
from npuc.registry.calling import ContractError
from npuc.tflite import read_model
from support.backends import Accelerator, installed, matrix_engine, target
from support.builder import Net

DENSE = "FULLY_CONNECTED"


def classifier():
    net = Net()
    hidden = net.dense(net.input((1, 12)), 20, name="hidden")
    return net.module(net.softmax(net.dense(hidden, 4, name="logits"), name="scores"))


def causes(module):
    with installed(Accelerator("a", lambda op: op.kind == DENSE and op.output.scale)) as board:
        return npuc.compile(module, board).report["fallbacks"]


def test_the_source_module_is_left_as_it_was():
    module = classifier()
    before = format_module(module)
    with installed(
        Accelerator("a", DENSE), extra="placement: [{name: hidden, backend: a}]"
    ) as board:
        npuc.compile(module, board)
    assert format_module(module) == before


def test_a_stale_plan_is_dropped_and_other_metadata_kept():
    module = classifier()
    module.metadata.append(("mine", b"kept"))
    fresh = npuc.compile(module, "reference-cpu").tflite
    module.offsets = {op.output: 4096 for op in module.main.ops}
    assert npuc.compile(module, "reference-cpu").tflite == fresh
    assert dict(read_model(fresh, "compiled").metadata)["mine"] == b"kept"


def test_a_compiled_model_is_refused():
    compiled = read_model(npuc.compile(classifier(), "reference-cpu").tflite, "again")
    with pytest.raises(npuc.InputError, match="again is already compiled"):
        npuc.compile(compiled, "reference-cpu")


def test_so_is_the_output_of_another_compiler():
    net = Net()
    module = net.module(net.op("CUSTOM:ethos-u", [net.input((1, 4))]))
    with pytest.raises(npuc.InputError, match="already compiled"):
        npuc.compile(module, "reference-cpu")


@pytest.mark.parametrize("options", [{"optimize": "fast"}, {"sram": -1}])
def test_bad_arguments_are_input_errors(options):
    with pytest.raises(npuc.InputError):
        npuc.compile(classifier(), "reference-cpu", **options)


def test_the_ir_is_dumped_after_each_pass():
    board = npuc.target.load_target("reference-cpu")
    dumps = {}
    npuc.compile(classifier(), board, dump_ir=dumps.__setitem__)
    stages = ["import", *(use.name for use in board.pipeline), "partition", "pack-io"]
    assert sorted(dumps) == [f"{n:02}-{stage}.ir" for n, stage in enumerate(stages)]
    assert all("SOFTMAX" in text for text in dumps.values())


def test_shapes_are_bound_even_if_the_pipeline_is_empty():
    net = Net()
    x = net.input((1, 4), name="x", open_axes=[0])
    module = net.module(net.op("RELU", [x], net.like(x, open_axes=[0])))
    board = replace(npuc.target.load_target("reference-cpu"), pipeline=())
    compilation = npuc.compile(module, board, input_shapes={"x": (3, 4)})
    assert compilation.module.main.results[0].shape == (3, 4)
    assert npuc.compile(module, board).module.main.results[0].type.open_axes == ()


def test_the_reported_target_repeats_the_shapes_that_were_given(tmp_path):
    net = Net()
    x = net.input((1, 4), name="Serving/X:0", open_axes=[0])
    module = net.module(net.op("RELU", [x], net.like(x, open_axes=[0])))
    first = npuc.compile(module, "reference-cpu", input_shapes={"Serving/X:0": (3, 4)})
    (tmp_path / "again.json").write_text(json.dumps(first.report["target"]))
    assert npuc.compile(module, tmp_path / "again.json").tflite == first.tflite


def test_a_plan_past_the_greatest_arena_is_refused():
    net = Net()
    module = net.module(*(net.tanh(net.input((2**13, 2**14))) for _ in range(20)))
    with pytest.raises(npuc.InputError, match="at once, over the limit of 268,435,456"):
        npuc.compile(module, "reference-cpu")


@pytest.mark.parametrize("answer", [True, None])
def test_a_pass_that_breaks_the_graph_is_named(answer):
    def vandalize(module, options):
        with Rewriter(module.main) as rw:
            rw.erase(module.main.ops[0])
        return answer

    class Vandal(Accelerator):
        @hookimpl
        def npuc_passes(self):
            return [Pass("vandalize", vandalize)]

    with (
        installed(Vandal("a", DENSE, rewrites=("vandalize",))) as board,
        pytest.raises(ContractError, match="the pass vandalize left an invalid graph"),
    ):
        npuc.compile(classifier(), board)


def test_operators_with_one_cause_are_reported_as_one():
    net = Net()
    x = net.softmax(net.dense(net.softmax(net.input((1, 8))), 8))
    found = causes(net.module(net.l2_normalize(x)))
    assert [[op["position"] for op in cause["operators"]] for cause in found] == [[0, 2], [3]]


def test_a_float_island_is_one_cause():
    net = Net()
    island = net.op("COS", [net.op("SIN", [net.dequantize(net.dense(net.input((1, 8)), 8))])])
    (cause,) = causes(net.module(net.dense(net.quantize(island, "int8"), 8)))
    assert (cause["rule"], len(cause["operators"])) == ("float-island", 4)
    assert "COS, SIN in float32" in cause["reason"]


def test_a_float_model_is_told_to_quantize():
    net = Net(dtype="float32")
    (cause,) = causes(net.module(net.softmax(net.dense(net.input((1, 8)), 8))))
    assert (cause["rule"], len(cause["operators"])) == ("float-model", 2)
    assert "needs quantizing" in cause["reason"]


def test_float_inputs_and_outputs_are_one_cause():
    net = Net()
    y = net.dense(net.quantize(net.input((1, 8), "float32"), "int8"), 8)
    (cause,) = causes(net.module(net.dequantize(y)))
    assert (cause["rule"], len(cause["operators"])) == ("float-interface", 2)


def test_nothing_falls_back_where_there_is_no_accelerator():
    report = npuc.compile(classifier(), "reference-cpu").report
    assert (report["fallbacks"], report["summary"]["cpu_operators"]) == ([], 3)


@pytest.fixture
def on_matrix_engine():
    with matrix_engine():
        yield npuc.compile(classifier(), target("{name: matrix}", local="{bytes_per_cycle: 16}"))


def test_the_report_adds_up(on_matrix_engine):
    report = json.loads(on_matrix_engine.files()["model.report.json"])
    assert report == on_matrix_engine.report
    assert report["summary"]["cycles"] == sum(op["cycles"] for op in report["operators"]) > 0
    assert report["summary"]["flash_bytes"] == len(on_matrix_engine.tflite)
    assert report["plugins"].keys() == {plugin.name for plugin in registry.plugins()}
    assert report["memory"]["memories"]["local"]["peak"]["live_bytes"] == 32


def test_the_reported_target_repeats_the_build(on_matrix_engine, tmp_path):
    path = tmp_path / "again.yaml"
    path.write_text(json.dumps(on_matrix_engine.report["target"]))
    assert npuc.compile(classifier(), path).files() == on_matrix_engine.files()


def test_provenance_survives_the_file(on_matrix_engine):
    compiled = read_model(on_matrix_engine.tflite, "compiled")
    found = provenance.read(compiled)
    sources = [op.output.source for op in on_matrix_engine.source.main.ops]
    assert [found.tensors[op.output] for op in compiled.main.ops] == sources[1:]
    assert found.probes == {compiled.main.ops[0]: on_matrix_engine.regions[0].artifact.probes}
    assert [probe.tensor for probe in found.probes[compiled.main.ops[0]]] == sources[:2]


@pytest.mark.parametrize("operand", [0, 1])
def test_provenance_tells_if_a_payload_or_a_constant_has_changed(on_matrix_engine, operand):
    compiled = read_model(on_matrix_engine.tflite, "compiled")
    assert provenance.read(compiled).intact
    blob = compiled.main.ops[0].input(operand)
    blob.data = blob.data ^ (np.arange(blob.data.size) == 5)
    assert not provenance.read(compiled).intact


def test_provenance_of_a_later_version_is_ignored_and_a_damaged_one_refused(on_matrix_engine):
    compiled = read_model(on_matrix_engine.tflite, "compiled")
    stored = dict(compiled.metadata)[provenance.KEY]
    compiled.metadata = [(provenance.KEY, b"\x02" + stored[1:])]
    assert provenance.read(compiled) is None
    compiled.metadata = [(provenance.KEY, stored[:-20])]
    with pytest.raises(npuc.InputError, match="damaged"):
        provenance.read(compiled)
