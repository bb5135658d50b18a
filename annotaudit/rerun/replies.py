"""Read a model's sampled replies with the code that reads its stored answers."""

import json
from collections.abc import Sequence
from contextlib import suppress

from annotaudit.errors import AnnotauditError
from annotaudit.reading.answers import AnswerParser, parser_for
from annotaudit.reading.answers.wrapping import CUT_OFF
from annotaudit.reading.scores.tokens import answer_place, reply_scores
from annotaudit.scoring.server.top_k import TopKReader
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Bools, Floats
from annotaudit.store.replies import Reply
from annotaudit.study import Study
from annotaudit.table import UNPARSED

Distribution = tuple[Floats, Bools]
"""Each label's log-probability, and whether it is only an upper bound."""

_READING = {"alias", "missing", "answer_field", "answer_pattern", "threshold"}
_BLANK = "[blank]"  # an empty text would stand for a call that failed


class ReplyReader:
    def __init__(self, study: Study, task: str, labels: Sequence[str]) -> None:
        self._study, self._task, self._labels = study, task, tuple(labels)
        self._parsers: dict[tuple[str, ...], AnswerParser] = {}
        options = study.model_dump(mode="json", include=_READING, exclude_defaults=True)
        where = task if "{task}" in (study.answer_field or "") else ""
        self.settings = json.dumps([options, where, self._labels, study.examples])
        """All that the reading depends on, besides the label words."""

    def read(self, reply: Reply, words: Sequence[str]) -> tuple[int, Distribution | None]:
        """The label, negative for none; and the scores at its token, where the reply has them."""
        if reply.cut_off:
            return UNPARSED, None
        parser = self._parser(tuple(words))
        label = parser.parse(reply.text)
        scores = reply_scores(reply.tokens, label, parser)
        if scores is None or scores[1].any():
            pieces = _from_pieces(reply, label, parser)
            if pieces and (scores is None or pieces[1].sum() < scores[1].sum()):
                scores = pieces
        # A label that is spelt in parts of characters is not found among its own alternatives.
        return label, None if scores is None or scores[1][label] else scores

    def raw(self, reply: Reply) -> str | None:
        """The reply as a stored answer. None when no output may quote an item."""
        return (reply.text + CUT_OFF * reply.cut_off or _BLANK) if self._study.examples else None

    def _parser(self, words: tuple[str, ...]) -> AnswerParser:
        """The model answers in the label words, which come before any other spelling."""
        if words not in self._parsers:
            taken = set(map(fold, words))
            spellings = parser_for(self._study, self._task, self._labels).spellings
            aliases = tuple(
                f"{raw}={words[code]}" for raw, code in spellings.items() if raw not in taken
            )
            study = self._study.model_copy(update={"alias": aliases})
            same = words == self._labels
            self._parsers[words] = parser_for(self._study if same else study, self._task, words)
        return self._parsers[words]


def _from_pieces(reply: Reply, label: int, parser: AnswerParser) -> Distribution | None:
    """Beside a listed 'Negative', the token 'Ne' can only be the start of 'Neutral'."""
    place = answer_place([token for token, _ in reply.tokens], label, parser)
    top = [(token.encode(), p) for token, p in reply.tokens[place.at][1]] if place else []
    with suppress(AnnotauditError):  # the labels share their first token
        reader = TopKReader(parser.labels)
        reader.learn(top)
        return reader.read(top) if top else None
    return None
