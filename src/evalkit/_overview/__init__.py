"""Reading the evidence of both workflows."""
