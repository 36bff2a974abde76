"""Benchmarks on tables of millions of rows."""
