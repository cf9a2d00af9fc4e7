"""What TFLite Micro works out before it runs an operator: multipliers, shifts, ranges and tables.

The numpy kernels and the C kernels both take their constants from here. Scales are combined in
double, as in the pinned release of TFLite Micro; other releases take some quotients in float32.
"""
