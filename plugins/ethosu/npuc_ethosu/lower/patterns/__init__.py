"""Sequences of kernels that several lowerings share."""
