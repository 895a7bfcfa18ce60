"""The small things that every layer passes around: frozen values, errors, hashes and counts in words."""
