"""Agreement in any table of ratings, with no workspace."""
