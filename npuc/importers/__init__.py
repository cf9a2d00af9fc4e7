"""Opens a model file, in whichever format it is."""
