"""Seeded posteriors with exact answers, to test the verdict on. See docs/benchmarks.md."""
