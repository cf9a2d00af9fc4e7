"""npuc's backend for Arm's Ethos-U55, U65 and U85. docs/python-api.md lists what is public."""
