"""Two sets of outputs, case by case."""
