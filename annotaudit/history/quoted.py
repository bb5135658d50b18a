"""The checked items whose texts stand in the prompt."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit.files import read_text
from annotaudit.stats.arrays import Ints
from annotaudit.study.study import Study, for_task
from annotaudit.table import TaskTable, a_human_label, item_texts

# A shorter text, such as "Not relevant", can stand in a prompt by chance. A long one may be cut.
_FEWEST_LETTERS, _MOST_LETTERS = 20, 120
_NO_LETTER = r"\\[nrt]|[\W_]"


def quoted_in_prompt(task: TaskTable, study: Study) -> Ints | None:
    """Their rows. Spacing, punctuation and letter case make no difference."""
    prompts = [study.system, *(one.run.prompt for one in task.scores if one.run)]
    if (name := for_task(study, task.name).prompt) and Path(name).expanduser().is_file():
        prompts.append(read_text(Path(name).expanduser(), "prompt"))
    if not any(prompts) or task.text_column is None:
        return None
    known = " ".join(filter(None, prompts))
    known = re.sub(r"\\u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), known)
    known = known.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    rows = np.flatnonzero(a_human_label(task) >= 0)
    texts = pl.concat([item_texts(task).gather(rows), pl.Series([known])])
    *letters, prompt = texts.fill_null("").str.to_lowercase().str.replace_all(_NO_LETTER, "")
    found = [len(one) >= _FEWEST_LETTERS and one[:_MOST_LETTERS] in prompt for one in letters]
    return rows[found] if any(found) else None
