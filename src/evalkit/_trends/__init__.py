"""Suites and production sessions over time."""
