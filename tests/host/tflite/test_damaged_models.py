"""Damaged source models are compiled or refused in one line: no traceback, hang or blow-up."""

import pytest

import npuc
from npuc.errors import NpucError
from npuc.ir import verify
from npuc.tflite import read_model, write_model
from support.converted import KINDS
from support.damage import (
    attempt,
    damage_bytes,
    damage_graph,
    damage_stretch,
    damage_words,
    memory_cap,
)
from support.shared import each
from support.zoo import ZOO, zoo

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

DAMAGES = [damage_bytes, damage_words, damage_stretch, damage_graph]
TARGETS = ["ethos-u55-128", "ethos-u55-32", "ethos-u65-512", "reference-cpu"]


def survivors(models, damage, count, use):
    """How many damaged copies `use` takes. It must refuse each of the others in one line."""
    taken = 0
    with memory_cap():
        for seed in range(count):
            with attempt(seed) as rng:
                data = damage(rng.choice(models), rng)
                try:
                    use(read_model(data, "model"), rng)
                    taken += 1
                except NpucError as error:
                    assert len(str(error).splitlines()) == 1
    return taken


def write_back(module, rng):
    verify(module)
    write_model(module)


def compile_it(module, rng):
    compilation = npuc.compile(module, rng.choice(TARGETS), optimize=rng.choice(["speed", "size"]))
    assert compilation.files(("tflite",))


@pytest.mark.parametrize("count", [300, pytest.param(15_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("damage", DAMAGES)
def test_what_the_reader_takes_is_a_sound_graph(damage, count):
    assert 0 < survivors([zoo(name) for name in ZOO], damage, count, write_back) < count


@pytest.mark.parametrize("count", [80, pytest.param(5_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_models_compile_or_are_refused(damage, count):
    assert 0 < survivors([zoo(name) for name in ZOO], damage, count, compile_it) < count


@pytest.mark.parametrize("count", [100, pytest.param(5_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("damage", [damage_bytes, damage_words])
def test_damaged_packings_composites_and_loops_compile_or_are_refused(damage, count):
    models = [make(0).data for make in KINDS.values()]
    assert 0 < survivors(models, damage, count, compile_it) < count


@pytest.mark.long
@pytest.mark.parametrize(
    "path", each("cases/*.tflite", "converter-cases/*.tflite", "models/mlperf_kws.tflite")
)
def test_damaged_real_models_compile_or_are_refused(path):
    def any_damage(data, rng):
        return rng.choice(DAMAGES)(data, rng)

    assert 0 < survivors([path.read_bytes()], any_damage, 200, compile_it) < 200
