"""The dataset that `export` writes, and the way to a pass."""

from annotaudit.schema.base import Estimate, Section


class FinalDataset(Section):
    """Its figures are those of the annotator `final`, whose counts are estimates for all rows."""

    default: str
    """The LLM, or the vote, that the task's other sections are about."""
    source: str
    """The candidate that labels the rows that no person did."""
    n_people: int
    n_repair: int
    """Rows whose label the repair changed."""
    n_model: int
    n_standing: int
    """The randomly drawn items that stand for the rows that no person labelled."""
    n_unlabellable: int
    """About how many of the other rows have no right label. The figures leave them out."""
    tainted_by: str | None
    """The finding by which the reference labels may be a model's. No review mends that."""
    is_fresh: bool
    """Whether those were drawn after the labels and the order of review were fixed."""
    miss_bounds: tuple[float, ...]
    """By label: the accepted miss rate plus its margin, which a pass promises."""
    n_skipped: int
    n_uncovered: int


class Milestone(Section):
    """What the final dataset should be like after this many more labels."""

    n_labels: int
    accuracy: Estimate
    recall: Estimate | None = None
    """Of the task's hardest label."""
