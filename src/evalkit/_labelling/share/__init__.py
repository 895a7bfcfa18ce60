"""The screen behind a link for each person, with no kernel."""
