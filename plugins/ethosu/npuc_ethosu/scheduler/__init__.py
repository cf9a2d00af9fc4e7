"""Schedules a region: order, layouts, cascades, stripes, addresses and weight prefetch."""

from npuc_ethosu.scheduler.goals import candidates

__all__ = ["candidates"]
