from evalkit.scorers import Case, Score, Scorer

__all__ = ["Case", "Score", "Scorer"]
