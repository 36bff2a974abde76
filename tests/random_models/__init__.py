"""Random models whose meaning NumPy knows, and a check of each command against that meaning."""
