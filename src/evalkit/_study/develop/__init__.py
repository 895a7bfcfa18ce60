"""Trying a judge on the dev share, which records nothing and never touches the hold-out."""
