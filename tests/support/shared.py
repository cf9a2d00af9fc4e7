"""Models in ../shared, which is not part of the project. A test that needs one skips without it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
_ABSENT = "needs the model corpus in ../shared"


def shared_path(relative):
    """The path of a shared file; skips the calling test if the corpus is absent."""
    if not SHARED.is_dir():
        pytest.skip(_ABSENT)
    return SHARED / relative


def model_path(stem):
    """A real model, such as "mlperf_kws" or "precompiled/person_detect_u55"."""
    return shared_path(f"models/{stem}.tflite")


def case_path(stem):
    """A small model that poses one difficulty, such as "diamond_through_cpu"."""
    return shared_path(f"cases/{stem}.tflite")


def each(*patterns):
    """Parameters for a test of every shared file that matches, such as "cases/*.tflite"."""
    paths = [path for pattern in patterns for path in sorted(SHARED.glob(pattern))]
    absent = pytest.param(None, marks=pytest.mark.skip(reason=_ABSENT))
    return [pytest.param(path, id=path.stem) for path in paths] or [absent]
