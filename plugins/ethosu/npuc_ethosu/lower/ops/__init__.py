"""The lowerings, one family of operators a module."""
