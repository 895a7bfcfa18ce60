"""Where everything in a workspace stands."""
