"""Runs mcmcc and its peers side by side. See docs/benchmarks.md."""
