"""A vendor-neutral scheduling library: stage order, compute-at groups, and stripes."""

from npuc.schedule.groups import Group, form_groups, group_violations
from npuc.schedule.order import lean_order
from npuc.schedule.stages import Access, Stage, dependants, dependencies, feeds_in_stripes
from npuc.schedule.stripes import Stripe, interleave

__all__ = [
    "Access",
    "Group",
    "Stage",
    "Stripe",
    "dependants",
    "dependencies",
    "feeds_in_stripes",
    "form_groups",
    "group_violations",
    "interleave",
    "lean_order",
]
