"""Passes over the NPU-level IR."""
