"""Measuring judges against gold."""
