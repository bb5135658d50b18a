"""Every threshold that decides a verdict, and the rules that several commands share.

docs/findings.md says how each is used, and docs/calibration.md how often they err.
"""

from collections.abc import Iterable
from statistics import NormalDist
from typing import Literal

from annotaudit.interval import Interval
from annotaudit.stats.intervals import Z, wilson

RateVerdict = Literal["flag", "clear", "not-enough-data"]
VERIFIED = ("recovered", "improved")

LEVEL = 0.05
ONE_SIDED_LEVEL = LEVEL / 2

# Labelling in rounds, with a look at the verdict after each.
FIRST_ROUND = 100
N_PLANNED_LOOKS = 5
# Evidence that two more rounds would make decisive is worth those rounds.
WORTHWHILE_GROWTH = 4

# Misses, precision and false flags.
FEWEST_CLASS_ITEMS = 5
FEWEST_IN_A_SLICE = 3
MOST_FALSE_FLAGS = 0.10
PRECISION_MARGIN = 0.25
MOST_UNANSWERED = 0.05
POOR_PARTITION_SHARE = 0.05

# What people's own disagreement explains.
DECISIVE_EVIDENCE = ("gold", "confirmed", "under-use")
SHARE_OF_HUMAN_RECALL = 0.8
FEWEST_DOUBLE_LABELLED = 10

# How the checked items were chosen.
SELECTION_LEVEL = 0.01
STATED_LEVEL = 1e-6
MOST_UNCHECKED_SHARE = 0.10
# A part is uncovered with fewer checked items than this, at under this share of the usual rate.
FEWEST_TO_COVER = 30
NEGLECTED_SHARE = 0.25
# One part was favoured if it was checked this many times as often as another.
UNEVEN_RATES = 1.5
FEWEST_GROUPS = 30
FEWEST_CHECKED_GROUPS = 10
# Skipped or uncovered items are told of from this share on, even where no verdict hangs on them.
TELLING_UNKNOWN_SHARE = 0.05
FEWEST_COPIED = 500
# The share of other items that one person may flag by a slip.
MOST_SLIPS = 0.06
# How far a class's count may lie from the classes' mean, as a share of it.
ABOUT_EVEN = 0.20
AS_EVEN = 0.02
STRAY_CLASS = 0.05

# The odds of the fallback, over the reference's.
COLLAPSE_ODDS = 1.25
CLEAR_ODDS = 2.0

# Agreement among models.
HIGH_RAW = 0.80
ILLUSION_RAW = 0.75
LOW_KAPPA = 0.40
CLEAR_FALSE_FLAGS = 0.20
BLIND_SPOT_SHARE = 0.25

# Recovery. Harm, gain and lift are in macro-F1.
N_SPLITS = 5
N_AGREEING = 4
FEWEST_FITTED_ITEMS = 10
HARM = -0.02
WORTHWHILE_GAIN = 0.03
WORTHWHILE_LIFT = 0.05
MOST_UNSCORED_SHARE = 0.05
SAME_ANNOTATOR = 0.9
LOWEST_MASS = 0.1

# Repair.
FEWEST_TO_REPAIR = 30
REPAIR_LEVEL = 0.005
# The folds learn from each other's items, so held-out ones count for this much each.
CROSS_VALIDATED = 0.75

# The part of the level that is left which a fresh check spends. A second one gets the rest.
FIRST_CHECK_SHARE = 0.9
FEWEST_REVIEWS = 10

# Corrected regression: checked items in all, for each term and of each class, and their groups.
FEWEST_TO_REGRESS = 50
FEWEST_PER_TERM = 10
FEWEST_GROUPS_TO_REGRESS = 20

# Versions. The first and third are in macro-F1, and the second is a rise in a miss rate.
WORSE_BY = 0.01
MIXED_BY = 0.05
SAME_WITHIN = 0.02
TUNING_LEVEL = 0.01
TUNED_RATIO = 1.5
# A version that follows a tuned one is likely to have kept what was pasted in.
STILL_TUNED_LEVEL = 0.1
# What matters in a new batch: the odds of a share, and its least change in all.
SHIFT_ODDS = 1.25
SHIFT_SHARE = 0.002
SHIFT_UNANSWERED = 0.01

# Diagnoses.
CONSTANT_SPREAD = 0.25
USEFUL_AUC = 0.65
FEWEST_PAIRS = 10
TOLERATED_CHANGES = 0.10
WORTHWHILE_LEAD = 0.05


def look_level(number: int, *, is_census: bool = False) -> float:
    """The part of `LEVEL` that a look spends: a fifth, until only one fifth is left to halve.

    So people may always go on. A look at every item is the last, and spends all that is left.
    """
    if is_census:
        return LEVEL - sum(map(look_level, range(1, number)))
    return LEVEL / N_PLANNED_LOOKS / 2 ** max(number + 1 - N_PLANNED_LOOKS, 0)


def information_share(level: float) -> float:
    """The share of a sample whose 95% interval is as wide as the whole one's at `level`."""
    return 1.0 if level == LEVEL else (Z / NormalDist().inv_cdf(1 - level / 2)) ** 2


def at_level(rate: Interval | None, level: float) -> Interval | None:
    """A rate's 95% interval at another level. Each side moves as Wilson's bound would."""
    if rate is None or level == LEVEL:
        return rate

    def moved(bound: float, side: int) -> float:
        distance = max(abs(bound - rate.value), 1e-9)
        n = information_share(level) * Z**2 * bound * (1 - bound) / distance**2
        return (wilson(rate.value * n, n) or rate)[side]

    return Interval(rate.value, moved(rate.low, 1), moved(rate.high, 2))


def clearing_margin(max_miss: float) -> float:
    """How far above the limit the upper bound of an accepted miss rate may reach."""
    return min(max(max_miss / 3, 0.01), 0.10)


def miss_verdict(rate: Interval | None, n_class: float, max_miss: float) -> RateVerdict:
    """Whether a class's miss rate is surely too high, acceptable, or not settled."""
    if rate is None or n_class < FEWEST_CLASS_ITEMS:
        return "not-enough-data"
    if rate.low > max_miss:
        return "flag"
    is_clear = round(rate.value, 9) <= max_miss and rate.high < max_miss + clearing_margin(max_miss)
    return "clear" if is_clear else "not-enough-data"


def all_clear(verdicts: Iterable[RateVerdict]) -> bool | None:
    """False if one is flagged, True if all are cleared, else None."""
    found = set(verdicts)
    return False if "flag" in found else found == {"clear"} or None


def precision_verdict(precision: Interval | None, n_given: float, least: float) -> RateVerdict:
    """The same for a label's precision. `n_given` counts the checked items that got the label."""
    if least == 0:
        return "clear"
    if precision is None or n_given < FEWEST_CLASS_ITEMS:
        return "not-enough-data"
    if precision.high < least:
        return "flag"
    is_clear = round(precision.value, 9) >= least and precision.low > clearing_precision(least)
    return "clear" if is_clear else "not-enough-data"


def accuracy_verdict(accuracy: Interval | None, least: float) -> RateVerdict:
    """It has no margin."""
    if accuracy is None or accuracy.low < least <= accuracy.high:
        return "not-enough-data"
    return "flag" if accuracy.high < least else "clear"


def clearing_precision(least: float) -> float:
    """How low the lower bound of an accepted precision may reach."""
    return max(failing_precision(least), least - PRECISION_MARGIN)


def failing_precision(least: float) -> float:
    return least / 2
