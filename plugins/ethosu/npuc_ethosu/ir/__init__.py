"""The NPU-level IR, which lowering writes and the scheduler reads."""
