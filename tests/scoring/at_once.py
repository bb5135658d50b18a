"""A scorer's whole stream, for tests that go round the run."""

from types import SimpleNamespace

import numpy as np

from annotaudit.scoring.prompts import Prompt


def at_once(scorer, prompts, words, *, hidden=False):
    """Readouts in the order of the prompts. As in a run, identical prompts are scored once."""
    distinct = {}
    rows = [distinct.setdefault(Prompt.of(prompt), len(distinct)) for prompt in prompts]
    batches = list(scorer.stream(list(distinct), words, hidden=hidden))
    order = np.argsort([row for positions, _ in batches for row in positions])[rows]
    fields = {}
    for name in vars(batches[0][1]):
        parts = [getattr(readouts, name) for _, readouts in batches]
        fields[name] = None if any(p is None for p in parts) else np.concatenate(parts)[order]
    return SimpleNamespace(**fields, sum=fields["values"][:, 0], first=fields["values"][:, 2])
