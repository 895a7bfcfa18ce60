"""Studies: can this judge be trusted?"""
