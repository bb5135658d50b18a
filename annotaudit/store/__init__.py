"""Score files, and the journal that lets a run resume. Nothing here needs a model library."""

from annotaudit.store.read import ScoreTable, load_scores

__all__ = ["ScoreTable", "load_scores"]
