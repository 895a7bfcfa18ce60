"""Applying checks and judges to outputs."""
