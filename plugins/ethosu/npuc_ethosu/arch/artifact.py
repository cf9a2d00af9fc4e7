"""A compiled region as this backend knows it."""

from __future__ import annotations

from dataclasses import dataclass

from npuc.backend import Artifact
from npuc_ethosu.arch.interface import Estimate
from npuc_ethosu.arch.jobs import Job


@dataclass(frozen=True, kw_only=True)
class StreamArtifact(Artifact):
    """Keeps the jobs behind the payload, and the estimate that has an entry for each."""

    jobs: tuple[Job, ...]
    estimate: Estimate
