"""Seeded posteriors with exact answers, to test the verdict. See docs/reference/performance.md."""
