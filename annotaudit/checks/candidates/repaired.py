"""Labels learnt from the checked items."""

from annotaudit.checks.candidate import Learnt
from annotaudit.checks.context import Context
from annotaudit.checks.repair.learning import learn, why_no_repair


def make(context: Context) -> Learnt | str:
    return why_no_repair(context) or learn(context)
