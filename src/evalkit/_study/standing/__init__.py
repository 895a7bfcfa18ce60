"""Whether a study vouches for a judge today. `facts` gathers, and `rules` decides."""
