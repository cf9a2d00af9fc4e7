"""npuc's reference CPU backend. Nothing in this package is a public API."""
