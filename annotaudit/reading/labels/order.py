"""The order of a task's annotators."""

from collections.abc import Sequence

from annotaudit.spelling import in_order
from annotaudit.table import Answers


def in_role_order(annotators: Sequence[Answers]) -> tuple[Answers, ...]:
    position = {name: at for at, name in enumerate(in_order({a.name for a in annotators}))}
    roles = ("llm", "human", "gold")
    return tuple(sorted(annotators, key=lambda a: (roles.index(a.role), position[a.name])))
