import os

# Before numpy loads: its threads only get in each other's way on models this small.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from npuc_ethosu import pipeline
from npuc_ethosu.ir.verifier import verify

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True, scope="session")
def verified_programs():
    """Every Ethos-U program that a test compiles is verified, as it is with --dump-ir."""
    original = pipeline.checkpoint

    def checkpoint(program, stage, context, for_size):
        original(program, stage, context, for_size)
        if not context.dump:
            verify(program, stage)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "checkpoint", checkpoint)
        yield
