"""Networks unlike those of the corpus equal their oracle, on small NPUs and on large ones."""

import pytest

import npuc
from npuc.tflite import read_model
from support.architectures import ARCHITECTURES, architecture
from support.compare import assert_same, run_calls, sampled_calls
from support.conventions import departures, without_saturation
from support.oracles import oracle

SETTINGS = ("ethos-u55-32", "size"), ("ethos-u65-512", "speed"), ("ethos-u85-1024", "size")


@pytest.mark.parametrize(("name", "dtype"), ARCHITECTURES)
def test_an_architecture_equals_its_oracle(name, dtype):
    data = architecture(name, dtype)
    source = read_model(data, name)
    calls = sampled_calls(source, 2)
    expected = oracle(data, calls)
    for target, goal in SETTINGS:
        compiled = read_model(npuc.compile(source, target, optimize=goal).tflite, name)
        with without_saturation():
            assert_same(run_calls(compiled, calls), expected)
        assert not departures(compiled, source)
