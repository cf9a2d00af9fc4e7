"""The search for cascades: layers that run interleaved, in stripes, through rolling buffers.

It learns what anything costs from a `CostModel` alone. docs/scheduling.md explains its steps.
"""
