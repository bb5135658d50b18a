"""The other ways to word a prompt."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase

from annotaudit.diagnostics.case import Case, Setup
from annotaudit.diagnostics.figures import cut
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.prompts.mentions import mentions, with_codes, with_words
from annotaudit.diagnostics.prompts.sentences import masked, sentences, without
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.files import read_text
from annotaudit.scoring.messages import turns_of, with_texts

MOST_SENTENCES = 12
# Common nouns that lean to no label. No two start alike, for servers that score first tokens.
_CODE_WORDS = (
    "table river paper window garden street chair bridge field door lake house island metal "
    "ocean number engine village animal kitchen"
)


@dataclass(frozen=True)
class Variant:
    name: str
    edit: str
    """What to do to get it, as the start of a sentence."""
    setup: Setup
    sentence: str | None = None
    """The sentence that it leaves out."""


def variants(case: Case, model: Model) -> tuple[list[Variant], int]:
    """The variants that differ from the user's prompt, and how many sentences go untested."""
    own = case.own_setup()
    if case.has_requests:
        return list(_users_prompts(case, own)), 0
    removals = _removals(own, model)
    found = [
        *removals[:MOST_SENTENCES],
        *_users_prompts(case, own),
        *_users_words(case, own),
        *_codes(own, model),
    ]
    distinct: dict[Setup, Variant] = {}
    for variant in found:
        if variant.setup != own and (model.can_vary_system or variant.setup.system == own.system):
            distinct.setdefault(variant.setup, variant)
    return list(distinct.values()), max(len(removals) - MOST_SENTENCES, 0)


def letters(setup: Setup) -> Setup | None:
    codes = ascii_uppercase[: len(setup.words)]
    is_new = len(codes) == len(setup.words) and set(codes) != set(setup.words)
    return with_codes(setup, codes) if is_new else None


def parse_words(typed: str, labels: Sequence[str]) -> dict[str, str]:
    """The words of 'LABEL=WORD,LABEL=WORD' by label. `labels` are those of every task."""
    spellings = {label.casefold(): label for label in labels} | {label: label for label in labels}
    names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    # A label may hold a comma or '=' itself, so the labels are found first.
    first, *rest = re.split(rf"(?:^|,)\s*({names})\s*=", typed, flags=re.IGNORECASE)
    words = {
        spellings.get(name) or spellings[name.casefold()]: word.strip(" ,")
        for name, word in zip(rest[::2], rest[1::2], strict=True)
    }
    strays = [first] if first.strip() else [w.partition(",")[2] for w in words.values() if "=" in w]
    if strays or not words or not all(words.values()) or 2 * len(words) != len(rest):
        hint = did_you_mean(strays[0].partition("=")[0].strip(), labels) if strays else ""
        raise AnnotauditError(
            f"--try-words '{typed}' must be LABEL=WORD,LABEL=WORD, with each label once at most "
            f"and from {listed(dict.fromkeys(labels))}.{hint}"
        )
    return words


def _removals(own: Setup, model: Model) -> list[Variant]:
    """Sentences that name one label come first, since those are what steer a model to it."""
    found = [
        (masked(sentence), _removal(sentence, "prompt", replace(own, source=source)))
        for sentence, source in _without_each_sentence(own.source)
    ]
    system = own.system if own.system and model.can_vary_system else ""
    for span in sentences(system, is_template=False):
        setup, sentence = replace(own, system=without(system, span) or None), system[slice(*span)]
        found.append((sentence, _removal(sentence, "system prompt", setup)))

    def n_named(text: str) -> int:
        return len({each.label for each in mentions(text, own.words)}) or len(own.words) + 1

    return [variant for _, variant in sorted(found, key=lambda each: n_named(each[0]))]


def _without_each_sentence(source: str) -> Iterator[tuple[str, str]]:
    """Of the instruction, not of the examples. One that turns repeat goes from them all."""
    turns = turns_of(source)
    asking = [at for at, (role, _) in enumerate(turns) if role == "user"]
    seen = set()
    for at, (role, text) in enumerate(turns):
        is_instruction = role == "system" or at in (asking[0], asking[-1])
        for span in sentences(text) if is_instruction else ():
            sentence = text[slice(*span)]
            texts = [
                without(text, span) if other == at else _without_copy(said, sentence)
                for other, (_, said) in enumerate(turns)
            ]
            edited = with_texts(source, texts)
            if edited not in seen and all(texts[user].strip() for user in asking):
                seen.add(edited)
                yield sentence, edited


def _without_copy(text: str, sentence: str) -> str:
    span = next((span for span in sentences(text) if text[slice(*span)] == sentence), None)
    return without(text, span) if span else text


def _removal(sentence: str, where: str, setup: Setup) -> Variant:
    whole = cut(sentence, 200)
    return Variant(f'Without "{cut(sentence)}"', f'Remove "{whole}" from the {where}', setup, whole)


def _users_prompts(case: Case, own: Setup) -> Iterator[Variant]:
    paths = [Path(name) for name in case.study.try_prompt]
    for number, path in enumerate(paths, 1):
        # A result names no path outside its provenance.
        is_unique = [each.name for each in paths].count(path.name) == 1
        name = path.name if is_unique else f"{path.name} ({number})"
        source = read_text(path, "prompt file").rstrip()
        yield Variant(f"Prompt {name}", f"Use the prompt {name}", replace(own, source=source))


def _users_words(case: Case, own: Setup) -> Iterator[Variant]:
    for given in case.word_sets:
        words = [given.get(*pair) for pair in zip(case.labels, own.words, strict=True)]
        if len(set(words)) < len(words):
            raise AnnotauditError(
                f"--try-words would give two labels the same word: {listed(words)}. "
                "Give each its own."
            )
        shown = cut(", ".join(words))
        yield Variant(f"Words {shown}", f"Ask for the words {shown}", with_words(own, words))


def _codes(own: Setup, model: Model) -> Iterator[Variant]:
    if lettered := letters(own):
        yield Variant("Letters as labels", "Ask for letters in place of the labels", lettered)
    taken = {word.casefold() for word in own.words}
    pool = [word for word in _CODE_WORDS.split() if word not in taken]
    by_length = defaultdict(list)
    for word, length in zip(pool, model.word_lengths(pool), strict=True):
        by_length[length].append(word)
    words = max(by_length.values(), key=len)[: len(own.words)]
    if len(words) == len(own.words):
        edit = f"Ask for the words {cut(', '.join(words))} in place of the labels"
        yield Variant("Words of equal token length", edit, with_codes(own, words))
