"""People labelling: the sessions, their screen, and sheets to label elsewhere."""
