"""Weights and scales: their format, their order, and the streams that the NPU reads."""
