import pytest

import npuc.testing
from npuc.hookspecs import hookimpl
from npuc.testing.samples import sample
from support.backends import Accelerator, installed, matrix_engine


class TestEthosU(npuc.testing.BackendConformance):
    backend = "ethosu"
    target = "ethos-u55-128"


class TestReferenceCpu(npuc.testing.BackendConformance):
    backend = "reference_cpu"
    target = "reference-cpu"


class TestMatrixEngine(npuc.testing.BackendConformance):
    backend = "matrix"
    target = "matrix-demo"

    @pytest.fixture(autouse=True)
    def plugin(self):
        with matrix_engine():
            yield


class Silent(Accelerator):
    @hookimpl
    def npuc_annotate(self, function):
        return ()


class OffByOne(Accelerator):
    def _execute(self, invocation):
        return [array ^ 1 for array in super()._execute(invocation)]


@pytest.mark.parametrize(
    ("plugin", "check"),
    [
        (Silent, lambda kit, model: kit.test_it_takes_something()),
        (Silent, lambda kit, model: kit.test_annotation_explains_every_operator(model)),
        (OffByOne, lambda kit, model: kit.test_results_are_exact(model, "speed")),
        (Accelerator, lambda kit, model: kit.test_each_region_is_described(model)),
    ],
)
def test_the_kit_fails_a_faulty_backend(plugin, check):
    kit = npuc.testing.BackendConformance()
    with installed(plugin("a", "FULLY_CONNECTED")) as target, pytest.raises(AssertionError):
        kit.backend, kit.target = "a", target
        check(kit, sample("dense_chain"))
