"""npuc's backend for Arm's Ethos-U55 and Ethos-U65. Nothing in this package is a public API."""
