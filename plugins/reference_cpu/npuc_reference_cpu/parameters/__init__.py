"""What TFLite Micro works out before it runs an operator: multipliers, shifts, ranges and tables.

The numpy kernels and the C kernels both take their constants from here. Where a quotient is taken
in float32 rather than in double, that is TFLite Micro's choice, and it changes the last bits.
"""
