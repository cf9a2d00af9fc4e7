"""The search for cascades: layers that run interleaved, in stripes, through rolling buffers."""
