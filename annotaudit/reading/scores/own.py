"""The scores that come with an LLM's answers, as opposed to those in a table of scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.extraction import Extraction
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.rows.merging import Merger
from annotaudit.reading.rows.runs import Run
from annotaudit.reading.scores import stated
from annotaudit.reading.scores.batches import batch_scores
from annotaudit.spelling import as_number, name_key
from annotaudit.study import Study
from annotaudit.table import Answers, Scores, TaskTable


@dataclass
class OwnScores:
    study: Study
    aliases: Mapping[str, str]
    notes: list[str]
    _with_confidence: list[str] = field(default_factory=list)
    _has_numbers: bool = False

    def of(
        self,
        table: TaskTable,
        answers: Answers,
        runs: list[Run],
        merger: Merger,
        extraction: Extraction,
    ) -> Scores | None:
        """What the user names comes before what a file happens to hold."""
        runs, cut = [run for run in runs if run.annotator == answers.name], None
        if extraction.threshold is not None:
            cut = stated.threshold_scores(runs, answers, merger, extraction)
        # Numbers that are the labels themselves need no cut.
        self._has_numbers |= bool(cut) or all(as_number(own) is not None for own in table.labels)
        parser = AnswerParser(table.labels, self.aliases, table.name, extraction)
        return (
            self._confidence(table, answers, runs, merger)
            or cut
            or batch_scores(runs, answers, merger, parser, self.notes)
        )

    def check_options(self, layouts: list[Layout]) -> None:
        """Once all tasks are built: an option that did nothing was likely mistyped."""
        roles = [pair for own in layouts for pair in own.annotators.items()]
        llms = dict.fromkeys(name for name, role in roles if role == "llm")
        columns = dict.fromkeys(column for own in layouts for column in own.grid.columns)
        scored = set(map(name_key, self._with_confidence))
        for who, _, source in (own.rpartition("=") for own in self.study.confidence):
            if who and name_key(who) not in map(name_key, llms):
                raise AnnotauditError(
                    f"--confidence: there is no LLM '{who}'.{did_you_mean(who, llms)} "
                    f"The LLMs are {listed(llms)}."
                )
            if not scored or (who and name_key(who) not in scored):
                raise AnnotauditError(
                    f"--confidence: '{source}' is neither a column of numbers nor a field of the "
                    f"JSON answers that holds one.{did_you_mean(source, set(columns) - {source})} "
                    f"The columns are {listed(columns, 40)}."
                )
        if self.study.threshold is not None and not self._has_numbers and not self.study.model:
            raise AnnotauditError(
                "--threshold cuts an LLM's numbers, and no LLM gave any. Name their column with "
                "--llm, or where they are with --answer-field or --answer-pattern."
            )

    def _confidence(
        self, table: TaskTable, answers: Answers, runs: list[Run], merger: Merger
    ) -> Scores | None:
        sources = [source.rpartition("=") for source in self.study.confidence]
        own = [name for who, _, name in sources if who and name_key(who) == name_key(answers.name)]
        if not (given := own or [name for who, _, name in sources if not who]):
            return None
        column = given[-1].replace("{task}", table.name)
        is_own = bool(own) or len(table.with_role("llm")) == 1
        confidences = stated.stated_confidences(runs, merger, table.items, column, is_own=is_own)
        if scores := stated.confidence_scores(answers, confidences, len(table.labels)):
            self._with_confidence.append(answers.name)
            self.notes.append(
                f"Took '{column}' for the confidence of {answers.name}, on {len(scores.rows):,} "
                f"of the {(answers.codes >= 0).sum():,} items that it labelled."
            )
        return scores
