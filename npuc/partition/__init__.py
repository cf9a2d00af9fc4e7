"""Places operators on backends, merges them into regions, and outlines each as a function."""

from npuc.partition.partitioner import Partition, Partitioner

__all__ = ["Partition", "Partitioner"]
