"""Compares a compiled model with its source, on the host."""

from npuc.verification.result import Difference, Fault, Mismatch, Verification
from npuc.verification.verifying import verify

__all__ = ["Difference", "Fault", "Mismatch", "Verification", "verify"]
