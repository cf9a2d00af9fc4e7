"""`npuc probe`: a C program that tries each unconfirmed setting on a board."""
