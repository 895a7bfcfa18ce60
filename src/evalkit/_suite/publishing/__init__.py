"""A suite's settings and cases, frozen as versions."""
