"""The simulator of the Ethos-U85."""
