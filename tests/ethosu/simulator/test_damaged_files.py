"""Damaged streams and compiled files end in a result or a message, and `verify` notices them."""

import functools

import numpy as np
import pytest

import npuc
from npuc.cli.app import execute
from npuc.errors import NpucError
from npuc.runtime import Session, sample_inputs
from npuc.tflite import read_model
from npuc_ethosu.arch import codec
from npuc_ethosu.arch.payload import build_payload, parse_payload
from npuc_ethosu.arch.u55 import commands as u55_commands
from npuc_ethosu.arch.u55.commands import Code, pack, unpack
from npuc_ethosu.arch.u85 import commands as u85_commands
from npuc_ethosu.arch.words import TWO_WORDS
from npuc_ethosu.simulator.driver import listing
from npuc_ethosu.simulator.u55.decoder import decode
from npuc_ethosu.simulator.u55.npu import NPUS
from support.builder import Net
from support.damage import (
    attempt,
    damage_bytes,
    damage_graph,
    damage_stretch,
    damage_words,
    memory_cap,
)
from support.vela import vela
from support.zoo import ZOO, zoo

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COMPILERS = [
    ("npuc", "ethos-u55-128"),
    ("npuc", "ethos-u65-512"),
    ("vela", "ethos-u55-32"),
    ("vela", "ethos-u65-256"),
    ("vela", "ethos-u85-512"),
]


def amounts(quick, long):
    return pytest.mark.parametrize("count", [quick, pytest.param(long, marks=pytest.mark.long)])


@functools.cache
def source():
    net = Net()
    x = net.conv(net.input((1, 9, 8, 3)), 20, activation="RELU6")
    y = net.add(net.logistic(net.depthwise(x)), net.l2_normalize(x))
    wide = net.tanh(net.quantize(net.max_pool(y), "int16"))
    logits = net.dense(net.average_pool(y, 3, stride=2, padding="SAME"), 6)
    return net.tflite(net.softmax(logits), wide, x)


@functools.cache
def compiled(compiler, accelerator):
    if compiler == "vela":
        return vela(source(), accelerator)
    return npuc.compile(read_model(source(), "model"), accelerator).tflite


@functools.cache
def compiled_zoo(name, target):
    return npuc.compile(read_model(zoo(name), "model"), target).tflite


def npu_operators(module):
    return [op for op in module.main.ops if op.kind == "CUSTOM:ethos-u"]


def damage_commands(payload, rng):
    """Changes that keep the words well formed, and so get past the parser."""
    accelerator, stream = parse_payload(payload)
    table, widest = (u85_commands, 48) if "u85" in accelerator else (u55_commands, 40)
    commands = [command for _, command in table.unpack(stream)]
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.randrange(len(commands))
        code, value = commands[at]
        if rng.random() < 0.15:
            code = rng.choice([*sorted(table.KERNEL_OPERATIONS), rng.choice(list(table.Code))])
            value = rng.randrange(10)
            commands.insert(at, (code, value))
        bits = widest if code & TWO_WORDS else 16
        nearby = value + rng.choice([-16, -1, 1, 16])
        value = rng.choice([0, -1, nearby, value, value ^ 1 << rng.randrange(bits)])
        commands[at] = code, value % (1 << bits)
    return build_payload(accelerator, table.pack(commands))


@amounts(300, 30_000)
def test_damaged_weights_are_decoded_or_refused(count):
    values = np.random.default_rng(0).normal(0, 20, (3, 400)) * [[1], [0.05], [0.015]]
    streams = [codec.encode(part.astype(np.int16)) for part in (*values, values.ravel())]
    refused = 0
    for seed in range(count):
        with attempt(seed) as rng:
            try:
                weights = codec.decode(damage_bytes(rng.choice(streams), rng))
            except NpucError:
                refused += 1
            else:
                assert np.all(np.abs(weights) <= codec.MAX_WEIGHT)
    assert 0 < refused < count


@amounts(40, 5_000)
@pytest.mark.parametrize(("compiler", "accelerator"), COMPILERS)
def test_damaged_commands_are_run_or_refused(compiler, accelerator, count):
    module = read_model(compiled(compiler, accelerator), "model")
    inputs, refused = sample_inputs(module.main), 0
    for seed in range(count):
        with attempt(seed) as rng:
            tensor = rng.choice(npu_operators(module)).inputs[0]
            sound = tensor.data
            tensor.data = np.frombuffer(damage_commands(sound.tobytes(), rng), np.uint8)
            assert listing(tensor.data.tobytes())
            try:
                Session(module).invoke(inputs)
            except NpucError:
                refused += 1
            tensor.data = sound
    assert 0 < refused < count


def statuses_of_damaged(models, damage, count, folder, capsys):
    """Each pair is a source, and the file that is damaged. A refusal takes one line."""
    sound, damaged = folder / "sound.tflite", folder / "damaged.tflite"
    commands = [
        ["run"],
        ["inspect", "--listing"],
        ["inspect", "--json", "-t", "ethos-u55-128"],
        ["verify", "--samples=1", str(sound)],
    ]
    statuses = set()
    with memory_cap():
        for seed in range(count):
            with attempt(seed) as rng:
                original, victim = rng.choice(models)
                sound.write_bytes(original)
                damaged.write_bytes(damage(victim, rng))
                for command in commands:
                    status = execute([*command, str(damaged)])
                    errors = capsys.readouterr().err
                    is_mismatch = (command[0], status) == ("verify", 1)
                    assert is_mismatch or errors.count("error:") == bool(status)
                    assert "out of memory" not in errors
                    statuses.add(status)
    return statuses


@amounts(20, 1_000)
@pytest.mark.parametrize(("compiler", "accelerator"), COMPILERS)
def test_damaged_files_give_no_bug(compiler, accelerator, count, tmp_path, capsys):
    models = [(source(), compiled(compiler, accelerator))]
    assert statuses_of_damaged(models, damage_bytes, count, tmp_path, capsys) == {0, 1, 2}


@amounts(30, 2_000)
@pytest.mark.parametrize("damage", [damage_words, damage_stretch, damage_graph])
@pytest.mark.parametrize("target", ["ethos-u55-128", "reference-cpu"])
def test_damaged_files_of_every_kind_give_no_bug(target, damage, count, tmp_path, capsys):
    models = [(zoo(name), compiled_zoo(name, target)) for name in ZOO]
    assert 2 in statuses_of_damaged(models, damage, count, tmp_path, capsys)


def test_an_operator_that_tflite_micros_kernel_refuses_is_refused():
    module = read_model(compiled("vela", "ethos-u55-32"), "model")
    op = npu_operators(module)[0]
    op.attrs = op.attrs._replace(options=b"")
    with pytest.raises(NpucError, match="custom options"):
        npuc.run(module)
    op.inputs = op.inputs[:3]
    with pytest.raises(NpucError, match="lacks its payload, constants or scratch"):
        npuc.run(module)


def first_convolution(data):
    """The first region's payload and constants, and its first CONV."""
    payload, constants = npu_operators(read_model(data, "model"))[0].inputs[:2]
    accelerator, stream = parse_payload(payload.data.tobytes())
    operations = list(decode(stream, NPUS[accelerator]))
    conv = next(op for op in operations if op.name == "CONV")
    return payload.data.tobytes(), constants.data.tobytes(), conv, operations


def address_in_constants(stream, conv, operations):
    """Where a stream is stored, whether or not it is fetched before use."""
    fetches = [op for op in operations if op.name == "DMA" and op.word < conv.word]
    for fetch in reversed(fetches if stream.region else []):
        if 0 <= stream.address - fetch.destination.address < fetch.source.counts[0]:
            return fetch.source.address + stream.address - fetch.destination.address
    return stream.address


def patched(data, blob, offset, replacement):
    start = data.index(blob) + offset
    return data[:start] + replacement + data[start + len(replacement) :]


def unchanged(data):
    return data


def wrong_weight(data):
    """Still a valid stream of the same length, so that only the results can give it away."""
    _, constants, conv, operations = first_convolution(data)
    address = address_in_constants(conv.weights[0], conv, operations)
    stream = constants[address:][: conv.weights[0].counts[0]]
    weights = codec.decode(stream)
    for index in np.flatnonzero(weights):
        changed = weights.copy()
        changed[index] += np.sign(weights[index])
        if len(replacement := codec.encode(changed)) <= len(stream):
            return patched(data, constants, address, replacement.ljust(len(stream), b"\xff"))
    raise AssertionError("no change keeps the length")


def wrong_scale(data):
    _, constants, conv, operations = first_convolution(data)
    multiplier_top = address_in_constants(conv.scales[0], conv, operations) + 8
    return patched(data, constants, multiplier_top, bytes([constants[multiplier_top] ^ 1]))


def wrong_address(data, register):
    payload, _, conv, _ = first_convolution(data)
    stream = parse_payload(payload).stream
    settings = [(at, value) for at, (code, value) in unpack(stream) if code is register]
    word, address = [setting for setting in settings if setting[0] < conv.word][-1]
    return patched(data, stream, 4 * word, pack([(register, address + 16)]))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (unchanged, 0),
        (wrong_weight, 1),
        (wrong_scale, 1),
        (functools.partial(wrong_address, register=Code.IFM_BASE0), 1),
        (functools.partial(wrong_address, register=Code.OFM_BASE0), 1),
        (functools.partial(wrong_address, register=Code.WEIGHT_BASE), 1),
    ],
    ids=["sound", "weight", "scale", "ifm address", "ofm address", "weight address"],
)
@pytest.mark.parametrize("compiler", ["npuc", "vela"])
def test_verify_notices_one_wrong_value(compiler, change, status, tmp_path, capsys):
    paths = tmp_path / "source.tflite", tmp_path / "compiled.tflite"
    paths[0].write_bytes(source())
    paths[1].write_bytes(change(compiled(compiler, "ethos-u55-128")))
    assert execute(["verify", *map(str, paths)]) == status
    assert "not those that npuc wrote" not in "".join(capsys.readouterr()), "the results show it"
