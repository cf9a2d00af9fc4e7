"""Decodes, checks and runs the streams of the Ethos-U55 and U65."""
