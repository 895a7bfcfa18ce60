"""Results as a person reads them: blocks, and their forms in a terminal, a page, a plot or a sheet."""
