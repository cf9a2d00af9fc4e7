"""How settings files are read, and the records that a resolved target is made of."""
