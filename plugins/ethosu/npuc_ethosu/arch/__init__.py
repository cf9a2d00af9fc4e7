"""What differs between generations of the NPU, behind one interface."""
