"""Turns a compilation into files, each emitter giving their names and bytes."""
