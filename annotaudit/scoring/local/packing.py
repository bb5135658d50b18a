"""Lay questions out so that no token is run twice, and few are padding."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

import numpy as np

from annotaudit.scoring.local.head import Targets
from annotaudit.scoring.local.method import Group, Row
from annotaudit.scoring.local.tokens import Question, Tokens
from annotaudit.scoring.prompts import common_length
from annotaudit.stats.arrays import Bools

# Attention within a row costs its width squared; each row costs a copy of the prefix.
_ROW_WIDTH = 96
_WORTH_A_FAMILY = 2
# A prefix of its own costs a group one more pass and a batch that is not full.
_WORTH_A_GROUP = 256
_SHORTEST_BRANCH = 8


def prefix_groups(contexts: Sequence[Tokens]) -> list[Group]:
    """Group the contexts by long shared prefixes. Each keeps its last token to itself."""
    heads = [context[:-1] for context in contexts]
    groups: list[Group] = []
    todo = [sorted(range(len(heads)), key=heads.__getitem__)]
    while todo:
        members = todo.pop()
        n_shared = common_length([heads[members[0]], heads[members[-1]]])
        reach, rest = n_shared + _SHORTEST_BRANCH, []
        for _, run in groupby(members, key=lambda i: heads[i][n_shared:reach]):
            branch = list(run)
            gain = common_length([heads[branch[0]], heads[branch[-1]]]) - n_shared
            if gain >= _SHORTEST_BRANCH and gain * (len(branch) - 1) >= _WORTH_A_GROUP:
                todo.append(branch)
            else:
                rest += branch
        if rest:
            groups.append((n_shared, rest))
    return groups


@lru_cache(maxsize=64)
def _tree(labels: tuple[Tokens, ...]) -> tuple[Tokens, ...]:
    """Each beginning of a label that must be fed in, parents first."""
    return tuple(sorted({label[:n] for label in labels for n in range(1, len(label))}))


def size(question: Question, n_shared: int) -> int:
    return len(question.context) - n_shared + len(_tree(question.labels))


def rows_of(questions: Sequence[Question], n_shared: int) -> list[Row]:
    """Rows that are as full as they can be, the widest first."""
    rows: list[Row] = []
    with_room: dict[int, list[int]] = defaultdict(list)
    for width, members in sorted(_families(questions, n_shared), key=lambda each: -each[0]):
        # The row that it leaves the least room in, or a new one.
        room = next((room for room in range(width, _ROW_WIDTH) if with_room[room]), _ROW_WIDTH)
        at = with_room[room].pop() if room < _ROW_WIDTH else len(rows)
        if at == len(rows):
            rows.append((0, []))
        rows[at] = (rows[at][0] + width, rows[at][1] + members)
        with_room[room - width].append(at)
    return sorted(rows, key=lambda row: -row[0])


def _families(questions: Sequence[Question], n_shared: int) -> list[Row]:
    """Items that start alike stay together, since a row holds their common start once."""
    families: list[Row] = []
    last: Tokens = ()
    for at in sorted(range(len(questions)), key=lambda at: questions[at].context):
        own, width = questions[at].context[n_shared:], size(questions[at], n_shared)
        n_common = common_length([last, own])
        if n_common >= _WORTH_A_FAMILY and families[-1][0] + width - n_common <= _ROW_WIDTH:
            families[-1] = (families[-1][0] + width - n_common, [*families[-1][1], at])
        else:
            families.append((width, [at]))
        last = own
    return families


@dataclass
class PackedRow:
    """A forest of tokens, in which no path is held twice."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    """The place in the row of the token before each one; -1 where that is in the prefix."""
    _places: dict[tuple[int, int], int] = field(default_factory=dict)

    def add(self, token: int, position: int, parent: int) -> int:
        if (parent, token) not in self._places:
            self._places[parent, token] = len(self.tokens)
            self.tokens.append(token)
            self.positions.append(position)
            self.parents.append(parent)
        return self._places[parent, token]


def pack(questions: Sequence[Question], n_shared: int) -> tuple[list[PackedRow], list[Targets]]:
    """Rows that each hold several questions, with their trees of labels."""
    rows: list[PackedRow] = []
    targets: list[Targets] = [()] * len(questions)
    for r, (_, members) in enumerate(rows_of(questions, n_shared)):
        rows.append(row := PackedRow())
        for q in members:
            context, labels, at = questions[q].context, questions[q].labels, -1
            for position in range(n_shared, len(context)):
                at = row.add(context[position], position, at)
            places: dict[Tokens, int] = {(): at}
            for node in _tree(labels):
                places[node] = row.add(node[-1], len(context) - 1 + len(node), places[node[:-1]])
            targets[q] = [
                [((r, places[label[:i]]), token) for i, token in enumerate(label)]
                for label in labels
            ]
    return rows, targets


def visibility(rows: Sequence[PackedRow]) -> Bools:
    """Rows by width by width: a token sees itself and those that lead to it."""
    width = max(len(row.tokens) for row in rows)
    sees = np.tile(np.eye(width, dtype=bool), (len(rows), 1, 1))
    for own, row in zip(sees, rows, strict=True):
        for at, parent in enumerate(row.parents):
            if parent >= 0:
                own[at] |= own[parent]
    return sees
