"""The former home of these names."""

from npuc_ethosu.arch.jobs import FeatureMap
from npuc_ethosu.arch.u55.block_config import U55BlockConfig as Blocking

__all__ = ["Blocking", "FeatureMap"]
