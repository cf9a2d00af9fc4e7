"""Buffers and their addresses. A backend describes the first, and may plan some to try them."""

from npuc.memory.footprints import usage
from npuc.memory.planner import plan
from npuc.memory.problem import Buffer, Owner, Plan, Span, whole

__all__ = ["Buffer", "Owner", "Plan", "Span", "plan", "usage", "whole"]
