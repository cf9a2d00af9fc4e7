"""Weight prefetch: which weights a DMA brings to SRAM, to which addresses, and when."""
