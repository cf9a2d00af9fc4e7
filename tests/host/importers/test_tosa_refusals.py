"""Files that the TOSA importer cannot take get one line, and damaged ones never anything else."""

import shlex

import numpy as np
import pytest

import npuc
from npuc import limits
from npuc.errors import InputError, NpucError
from npuc.importers import as_module
from npuc.tflite import read_model
from support import commands, damage
from support.compare import run_calls, sampled_calls
from support.tosa_cases import CASES, build_case
from support.tosa_files import TosaNet


def refusal(data, folder, name="model.tosa"):
    (folder / name).write_bytes(data)
    status, _, err = commands.npuc("compile", folder / name, "-t", "ethos-u55-128", "-o", folder)
    assert status == 2 and len(err.splitlines()) == 1
    return err


def dense(net, x):
    zero = net.zero_point("int8")
    y = net.op("MATMUL", [x, net.random([1, 8, 8]), zero, zero], type="int32")
    return net.rescale(y, 0.01, "int8")


def simple(version=(1, 0), shape=(1, 2, 8)):
    net = TosaNet(version=version)
    return net.file(dense(net, net.input(shape)))


def test_all_operators_are_named_with_the_cut_that_avoids_them(tmp_path):
    net = TosaNet()
    x = net.op("CAST", [net.input([1, 2, 8], "float32")], type="int8")
    y = net.op("CAST", [net.op("CUSTOM", [dense(net, x)])], type="float32")
    message = refusal(net.file(net.op("SIGMOID", [y])), tmp_path)
    assert "CAST on float32 (node 0 't1', node 10 't11'); CUSTOM (node 9 't10'); SIGMOID" in message
    cut = shlex.split(message.partition("to leave them out, add ")[2])
    assert cut == ["--cut-before", "t1", "--cut-after", "t9"]
    source = tmp_path / "model.tosa"
    assert not commands.npuc("compile", source, "-t", "ethos-u55-128", "-o", tmp_path, *cut).status
    assert not commands.npuc("verify", source, tmp_path / "model_npuc.tflite").status


def test_an_operator_in_the_body_has_no_cut(tmp_path):
    net = TosaNet()
    y = dense(net, net.op("COND_IF", [dense(net, net.input([1, 2, 8]))]))
    assert "COND_IF (node 8 't9'); no cut avoids them" in refusal(net.file(y), tmp_path)


def test_the_floating_point_profile(tmp_path):
    net = TosaNet()
    x = net.input([1, 2, 2], "float32")
    message = refusal(net.file(net.op("TANH", [net.op("MATMUL", [x, x])])), tmp_path)
    assert "floating-point profile" in message and "quantize" in message


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (simple((0, 80)), "it is TOSA 0.80, and npuc reads 1.0 and 1.1"),
        (simple((2, 0)), "it is TOSA 2.0"),
        (simple(shape=(-1, 2, 8)), "the shape of 't0' is open"),
        (simple(shape=(2**20, 2**10, 8)), "over the limit of 268,435,456 bytes"),
        (simple(shape=(1,) * 9), "9 dimensions, over the limit of 8"),
        (simple(shape=(1, 2, 7)), "node 2 (MATMUL) cannot multiply [1, 2, 7] by [1, 8, 8]"),
        (simple()[:400], "is truncated or damaged"),
        (b"", "is empty"),
        (bytes(range(9, 99)), "lacks the TOSA identifier"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_used(data, words, tmp_path):
    assert words in refusal(data, tmp_path)


def test_an_executorch_program(tmp_path):
    assert "use_npuc" in refusal(b"\x20\0\0\0ET12" + bytes(64), tmp_path, "model.pte")


def test_a_cycle(tmp_path):
    net = TosaNet()
    inputs = [net.input([4])]
    inputs[0] = net.op("IDENTITY", [net.op("IDENTITY", inputs)])
    assert "is in a cycle" in refusal(net.file(inputs[0]), tmp_path)


def test_too_many_operators(monkeypatch):
    monkeypatch.setattr(limits, "OPERATORS", 5)
    with pytest.raises(InputError, match="8 operators, over the limit of 5"):
        as_module(simple())


def damaged_graph(net, result, rng):
    """A file that is sound as a flatbuffer, but whose nodes or tensors make less sense."""
    at = rng.randrange(len(net.nodes))
    _, inputs, _, attributes = net.nodes[at]
    number = rng.choice([0, 1, 2, 3, -1, -2, 7, 63, 300, 2**15, 2**31 - 1, -(2**31)])
    index = rng.randrange(len(net.tensors))
    tensor = net.tensors[index]
    match rng.randrange(5):
        case 0 if inputs:
            inputs[rng.randrange(len(inputs))] = tensor
        case 1 if vectors := [k for k, v in attributes.items() if isinstance(v, list | tuple)]:
            name = rng.choice(vectors)
            attributes[name] = [rng.choice([old, number]) for old in attributes[name]]
        case 2 if tensor.type != "shape":
            shape = [rng.choice([size, size, 1, number]) for size in tensor.shape]
            net.tensors[index] = tensor._replace(shape=rng.choice([shape, shape[1:], [1, *shape]]))
        case 3 if tensor.type != "shape":
            type = rng.choice(["bool", "int4", "int8", "int16", "int32", "int48", "float32"])
            net.tensors[index] = tensor._replace(type=type)
        case _ if tensor.data:
            filled = np.resize(np.frombuffer(np.int64(number), np.uint8), len(tensor.data))
            net.tensors[index] = tensor._replace(data=filled.tobytes())
    return net.file(result)


def fuzz(seed):
    """What is accepted must run and compile, or fail in one line."""
    with damage.attempt(seed) as rng, damage.memory_cap():
        net, data = build_case(rng.choice([name for name in CASES if "INTDIV" not in name]), seed)
        harm = rng.choice(
            [damage.damage_bytes, damage.damage_words, damage.damage_stretch, None, None]
        )
        data = harm(data, rng) if harm else damaged_graph(net, net.tensors[-1], rng)
        try:
            module = as_module(data)
            if sum(op.output.type.elements for op in module.main.ops) < 10**5:
                run_calls(module, sampled_calls(module, 1))
                read_model(npuc.compile(module, "ethos-u55-128").tflite, "compiled")
        except NpucError as error:
            assert "\n" not in str(error)


@pytest.mark.filterwarnings("ignore")
def test_damaged_files():
    for seed in range(150):
        fuzz(seed)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch", range(1, 21))
def test_many_damaged_files(batch):
    for seed in range(500 * batch, 500 * batch + 500):
        fuzz(seed)
