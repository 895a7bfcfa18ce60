from evalkit.stats._estimate import Estimate

__all__ = ["Estimate"]
