"""Laying out a new workspace."""
