"""The Ethos-U55 and U65, which share one command set."""
