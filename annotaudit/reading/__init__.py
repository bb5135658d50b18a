"""Files and DataFrames to the label table.

Each input becomes a grid of text (`formats`). `planning` decides what its columns hold, `joining`
numbers the items, `runs` cuts out each annotator's raw answers, and `tasks` codes them.
"""

from annotaudit.reading.dataset import read_dataset
from annotaudit.reading.items import TASK, iter_items, read_items

__all__ = ["TASK", "iter_items", "read_dataset", "read_items"]
