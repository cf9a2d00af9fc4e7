"""Reading and writing .tflite files: the only package that knows the flatbuffer schema."""

from npuc.tflite.files import load
from npuc.tflite.reader import read_model
from npuc.tflite.writer import write_model

__all__ = ["load", "read_model", "write_model"]
