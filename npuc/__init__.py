"""A compiler from quantized TFLite models to microcontroller NPUs."""
