"""An npuc backend for an imaginary matrix engine, which computes only in its own memory."""
