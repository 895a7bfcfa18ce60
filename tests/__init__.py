"""A package, so that the one of this name which ppi-python installs cannot hide it from the benchmarks."""
