"""Which column of a grid holds what."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.reading.columns.nested import nested_names
from annotaudit.reading.grid import QUESTION, Grid, Role, file_names
from annotaudit.stats.arrays import Ints


@dataclass(frozen=True)
class AnswerColumn:
    """In wide layout, one annotator's column."""

    column: str
    annotator: str
    role: Role
    task: str | None = None


@dataclass(eq=False)
class Layout:
    grid: Grid
    id: str | None = None
    text: str | None = None
    task: str | None = None
    annotator: str | None = None
    """With `label`, the columns of long layout."""
    label: str | None = None
    role: str | None = None
    roles: dict[str, Role] = field(default_factory=dict)
    """In long layout, the annotators in use, by their names as written."""
    answers: list[AnswerColumn] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)
    """score_<label>, prob_<label> and censored_<label>."""
    context: list[str] = field(default_factory=list)
    """The columns of --by, --group and --formula."""
    key: list[str] = field(default_factory=list)
    """The columns that the id is made of, if several."""
    aside: list[str] = field(default_factory=list)
    """Columns that hold no answers of their own, such as an LLM's confidence."""
    measures: list[str] = field(default_factory=list)
    """Columns that are named as an LLM's, and hold numbers with fractions."""
    is_id_guessed: bool = False

    @property
    def is_long(self) -> bool:
        return self.annotator is not None

    @property
    def annotators(self) -> dict[str, Role]:
        return self.roles | {answer.annotator: answer.role for answer in self.answers}

    @property
    def llms(self) -> list[AnswerColumn]:
        return [answer for answer in self.answers if answer.role == "llm"]

    @property
    def references(self) -> list[str]:
        """The columns of people's and gold labels."""
        return [answer.column for answer in self.answers if answer.role != "llm"]

    @property
    def beside_the_id(self) -> list[str]:
        """The columns that tell an item's rows apart."""
        return [c for c in (self.task, self.annotator, QUESTION) if c and c in self.grid.cells]

    @property
    def free_columns(self) -> list[str]:
        """The columns that have no other job, so that a glob or a guess may take them."""
        taken = {self.id, self.text, self.task, self.annotator, self.label, self.role}
        taken.update(self.scores, self.context, (answer.column for answer in self.answers))
        taken.update(self.key, self.aside)
        return [column for column in self.grid.columns if column not in taken]

    @property
    def item_columns(self) -> list[str]:
        """The columns that describe an item, for prompts, slices and groups."""
        kept = {self.id, self.text, self.task, *self.context, *self.free_columns}
        kept.update(self.key, self.aside)
        return [column for column in self.grid.columns if column in kept]


def starts_of(layouts: Sequence[Layout]) -> Ints:
    """Where each grid's rows start among those of all, and then the end."""
    return np.cumsum([0, *(layout.grid.height for layout in layouts)])


def by_grid(layouts: Sequence[Layout], rows: Ints) -> list[Ints]:
    """`rows` are among those of all grids, ascending."""
    starts = starts_of(layouts)
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return [own - start for own, start in zip(parts, starts, strict=False)]


def have_the_same_columns(layouts: list[Layout]) -> bool:
    return len({frozenset(layout.grid.columns) for layout in layouts}) == 1


def no_such_column(flag: str, name: str, grids: list[Grid]) -> AnnotauditError:
    columns = dict.fromkeys(column for grid in grids for column in grid.columns)
    where = file_names(grids)
    return AnnotauditError(
        f"{flag}: there is no column '{name}' in {where}.{did_you_mean(name, columns)} "
        f"The columns are {listed(columns, 40)}.{fields_inside(grids)}"
    )


def fields_inside(grids: list[Grid]) -> str:
    """A sentence, with its leading space, on the dotted names that would work too; or nothing."""
    inside = dict.fromkeys(name for grid in grids[:5] for name in nested_names(grid))
    hint = f" Inside them are {listed(inside)}; a number picks one of a list, as in rounds.0.label."
    return hint if inside else ""
