"""A conformance kit for backends, to run under pytest."""

import pytest

pytest.register_assert_rewrite("npuc.testing.conformance")

from npuc.testing.conformance import BackendConformance  # noqa: E402

__all__ = ["BackendConformance"]
