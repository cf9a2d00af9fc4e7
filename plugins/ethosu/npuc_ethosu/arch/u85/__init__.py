"""The Ethos-U85."""
