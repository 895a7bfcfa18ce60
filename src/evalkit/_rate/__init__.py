"""True rates from a judge and a few labels, for a study or a bare table."""
