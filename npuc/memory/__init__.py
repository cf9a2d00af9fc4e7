"""Addresses for buffers: the problem, its planner and an independent checker."""
