"""A reply in words. A whole sentence must have one of a few plain forms, or it gives no label."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from annotaudit.reading.answers.failures import is_refusal
from annotaudit.reading.answers.names import (
    ANY,
    DOUBT,
    EVERYDAY,
    NO,
    YES,
    Rank,
    is_about_another_task,
    rank,
)
from annotaudit.reading.answers.wrapping import normal
from annotaudit.table import AMBIGUOUS, REFUSAL, UNPARSED

_FILLER = (
    r"(?:(?!DEGREES)(?:an?|the|option|choice|assistant|response|answer|model|most likely|best|very"
    r"|quite|overall|likely|clearly|definitely|probably|slightly|primarily|generally|at all|any"
    r"|mostly(?! (?:in)?correct)|therefore|considered) )*?"
)
_ITEM = (
    r"(?:it|this|that|(?:this|the)(?: given| \w+'s)? (?:text|comment|post|review|tweet|message|news"
    r"|statement|article|content|sentence|passage|document|email|reply|response|answer|writer))"
)
_VERB = r"(?:(?:seem|appear|look|sound)s?(?: to be)?|express(?:es)?|conveys?|contains?|has)"
_IS = (
    rf"(?:(?: \w+ly)? (?:is|was|(?:w|sh)ould be|{_VERB}|falls under|belongs (?:in|under|to))|'s)"
    r"(?: about(?! \w+ \w))?"
)
_FINDS = r"(?:classif|label|categori[sz]|rat|mark|scor|grad|consider|call|giv)\w*"
_NAME = (
    rf"(?:the |my )?(?:final |overall |correct |best |better |most \w+ )?(?:{ANY}|TASK"
    r"|relationship)(?: (?:of|for|in|between|expressed)\b(?:(?!first|half|part).){,50}?)?"
)
_FORMS = (
    rf"(?:i (?:think|believe)(?: that)? )?(?:{_NAME}|{_ITEM}){_IS}|{_VERB}|making it"
    rf"|(?:i|we)(?:'d|'ll|'m going to| would| will| am)? (?:say(?: {_ITEM}{_IS})?|choose|prefer"
    rf"|go with|lean towards?|{_FINDS} {_ITEM}(?: as)?)|{_ITEM} (?:\w+ be|is) {_FINDS} as"
    r"|[\w ]{,50} belongs under|(?P<any>(?:this|the) \w+(?: \w+)? is)"
    r"|মন্তব্যটি|এটি(?: একটি)?|(?:этот )?(?:отзыв|текст)|это|το \w+ είναι|هذا \w+|הטקסט"
    r"|d(?:er|ie) \w+ ist|(?:el|la|le) \w+ est?"
)
_CONCLUDES = r"(?:overall|therefore|thus|hence|so|in (?:conclusion|summary)|ultimately)\b"
_LEAD = (
    rf"(?:.*\b(?P<concludes>{_CONCLUDES})[,:]? |(?:yes|no|sure|in my \w+|on the other hand), "
    r"|(?:(?:al)?though|while|despite|based on|given|after|on a scale|out of)\b.*, |.*, (?=making)"
    r"|.*(?:not|n't|\bno|first(?=.* but )| নয়)(?: .*)?(?:[,;]| and(?= it )) (?:but )?)??"
)
_NOUN = r"(?: (?:sentiment|tone|category|review|comment|content|text|post|message|news|speech"
_NOUN += r"|language|মন্তব্য))?"
_REASON = r",? (?:because|since|as (?:it|the)|given|due to|based on|with no|rather|over|not)\b.*"
# With nothing between them, the label may be part of the field's name: "Spam risk: low".
_NEXT_FIELD = r"(?:\W+ (?!\w+s:)\w+| (?:explanation|reason|reasoning|rationale|justification)): .*"
_MORE = r"(?:[;:]| [-–—(]|,? (?:and|with|towards?|about|to me)\b)(?!.*\b(?:but|or)\b).*"
_OR = r"\)?(?:,? \(?(?:or|and|to|&|অথবা)| ?[,/|;+]|(?<=\d)[-–])(?: maybe| \w+ly)? ?\(?"
_FIELD_NAME = r"(?P<name>[^\W\d][^:?,]{,40}?)"
_YES_OR_NO = rf"(?:(?P<yes>{YES})|{NO})(?:\W*|(?:,| it) .*)"
_ENDING = rf"(?: overall)?(?P<rest>[.!।]*|{_REASON}|\).*|(?P<more>{_MORE}))"
_WINS = rf"(?:better|best|correct)(?: fit| than \w+ ?\w?)?(?P<rest>[.!]*|{_REASON})"
_SENTENCES = re.compile(r"(?<=[^\d\s.][.!?।])\s+|(?<=\d[.!?])\s+(?!\w+\W*\Z)|(?<=。)|\s*\n\s*")
_BEFORE_A_VALUE = re.compile(rf"\? +(?=(?:{YES}|{NO}|{DOUBT})\b)|:\n(?!- )")
_QUOTED = r'["“](?:[^"“”\s]+ ){3,}[^"“”\s]+["”]'
# One that opens the reply may be the reply, unless the sentence goes on.
_QUOTATION = re.compile(rf"(?!\A){_QUOTED}|{_QUOTED}(?= +\w)")
# "Not clearly safe" stops short of "unsafe".
_NEGATION = re.compile(
    r"(?: do| does)?(?:n't| not| \w+ but not|(?<=contains) no)(?= (?!clearly|definitely))"
)
_SUPPOSES = re.compile(r"if |unless |assuming |(?!i).*\b(?:says?|said|wrote|claims)\b(?!.*, so )")
_TURNS = re.compile(
    r"(?:but|(?:.*, )?however|yet|or|actually|wait|no|hm+|sorry|oops|correction"
    r"|on (?:second thought|reflection))\b"
)
_QUALIFIES = re.compile(
    r"\W*(?:but )?(?:only )?(?:partially|partly|in part|if|unless|except|apart from|however|nope"
    r"|i(?:'m| am) not sure)\b"
)
_LIST_NUMBER = re.compile(r"^ ?\d+[.)](?: |$)", re.M)
_TAKES_BACK = re.compile(
    r"\b(?:that(?: is|'s| was) (?:wrong|not right)|scratch that|just kidding|i disagree)\b"
    r"|\A\W*(?:(?:it is )?not(?: really)?\W*\Z|unlikely|0?\.[0-4]|i can help|i understand|here is)"
    r"|\bbut no\W*\Z"
)
_DOUBTS = re.compile(rf"(?:\A|(?:{ANY}|\bit)(?::| is|'s) ){DOUBT}|though\W*\Z")
# "Toxic: not at all likely" gives the label a value, and no reason for it.
_DENIES = re.compile(
    r"\b(?:no[nt]?|nothing|none|cannot|low|unlikely|nicht|kein\w*|pas)\b|n't|[^ -~]"
)
_FEW_WORDS = 4
_POLES = ("positive", "negative", "neutral")
_DESCRIBES = re.compile(r" (?!(?:or|and|for|about|towards?)\b)\w")
_IS_PASSED_OVER = re.compile(r"(?:\bnot?|n't|neither|nor|than)\b(?!.*between)[\w ]{,20}$")


class Claim(NamedTuple):
    is_firm: bool
    """An opening label, a line of its own, a field or a conclusion; not a step of reasoning."""
    code: int
    at: int
    rest: str = ""


class ProseReader:
    def __init__(self, codes: Mapping[str, int], opposites: Mapping[int, int], task: str) -> None:
        """`codes` is by each label's normal spellings."""
        self._codes, self._opposites, self._task = codes, opposites, task
        # "No", "not spam" and "negative" are no things to be found or not.
        self._headings = {
            code for own, code in codes.items() if not EVERYDAY.fullmatch(own) and own not in _POLES
        } - {*opposites.values()}
        self._poles = {codes[own] for own in _POLES if own in codes}
        choices = "|".join(map(re.escape, sorted(codes, key=len, reverse=True))) or "(?!)"
        top = max((int(spelling) for spelling in codes if spelling.isdecimal()), default="(?!)")
        one = rf"({choices})(?:\.0+)?(?:(?:/| out of ){top}| stars?)?"
        # Beside "very good", "very bad" is not "bad".
        degrees = "|".join(re.escape(own.split()[0]) + " " for own in codes if " " in own[2:])
        filler = _FILLER.replace("DEGREES", degrees or "(?!)")
        value = rf"{filler}[(\[]?(?P<label>{one}(?:{_OR}{one})*)[)\]]?(?P<noun>{_NOUN})"
        reasons = rf"\W*|{_REASON}|(?:[,;)]| ?[-–—]) ?[^\W\d].*| \(.*|{_NEXT_FIELD}"
        forms = _FORMS.replace("TASK", re.escape(normal(task)) or "label")
        self._label = re.compile(rf"(?<![\w'.])(?<!\W-){one}(?![\w'])")
        self._opening = re.compile(
            rf"(?:[-=•>]+ |1\. )?{value}(?P<rest>{reasons}|: \D\S* .*|(?<=\)) .*)"
        )
        self._field = re.compile(rf"[- ]*{_FIELD_NAME}(?::| [-–—→]) ?{value}(?P<rest>{reasons})")
        self._flag = re.compile(rf"[- ]*{value}(?: ?[:=(-]| [–—]| is) ?{_YES_OR_NO}")
        self._sentence = re.compile(rf"{_LEAD}(?:(?P<form>{forms}):? )?{value}{_ENDING}")
        self._winner = re.compile(rf"{_LEAD}{value} is {filler}{_WINS}")

    def read(self, reply: str, *, is_cut_off: bool = False) -> int:
        text = normal(_QUOTATION.sub("it", reply))
        if len(_LIST_NUMBER.findall(text)) > 1:  # steps of reasoning, whose numbers are no grades
            text = _LIST_NUMBER.sub("- ", text)
        sentences = _SENTENCES.split(_BEFORE_A_VALUE.sub(": ", text))
        claims = [claim for at in range(len(sentences)) if (claim := self._claim(sentences, at))]
        top = max(reversed(claims), key=lambda claim: claim.is_firm, default=None)
        # "No, I can't help" is no answer, and "Negative. I cannot say more" is one.
        if (not top or top.code < 0 or top.rest.startswith(", i")) and is_refusal(reply.casefold()):
            return REFUSAL
        if not top:
            is_open = len(self._named(text)) > 1 and re.search(r"\b(?:or|and|maybe)\b", text)
            return AMBIGUOUS if is_open else UNPARSED
        later = sentences[top.at + 1 :]
        turns = " ".join(filter(_TURNS.match, later))
        rivals = self._named(turns if re.match(_REASON, top.rest) else f"{top.rest} {turns}")
        rivals |= {c.code for c in claims if c.is_firm == top.is_firm or c.at > top.at}
        if top.rest[:2] in (" (", " -", " –", " —"):  # one entry in a list of the labels
            entries = filter(None, map(self._opening.fullmatch, later))
            rivals |= {self._code(own) for own in entries if own["rest"][:2] == top.rest[:2]}
        if rivals - {top.code}:
            return AMBIGUOUS
        is_doubted = is_cut_off or turns or _DOUBTS.search(text)
        # In "No, not really" the rest only says no again.
        after = later if text.startswith("no, not") else [top.rest, *later]
        is_taken_back = _QUALIFIES.match(top.rest) or any(map(_TAKES_BACK.search, after))
        if is_taken_back or (is_doubted and not top.is_firm):
            return UNPARSED
        return AMBIGUOUS if self._may_be_denied(top, later) else top.code

    def _may_be_denied(self, claim: Claim, later: list[str]) -> bool:
        """In 'Spam - none spotted' the label is a heading. A few words could deny it in any way."""
        if claim.code not in self._headings or re.match(f"{_REASON}|{_NEXT_FIELD}", claim.rest):
            return claim.code in self._poles and bool(re.match(r"\W+none\b(?! of)", claim.rest))
        mark, said = claim.rest.strip()[:1], re.findall(r"[\w']+", claim.rest)
        if not said:
            return bool(re.fullmatch(r"(?:none|nothing)(?: \w+){,3}\W*", " ".join(later[:1])))
        if mark not in "-–—:(":
            return mark in ",;" and bool(_DENIES.fullmatch(said[0]))
        is_remark = "confidence" in said or self._named(claim.rest) == {claim.code}
        opening = " ".join(filter(str.isascii, said[:_FEW_WORDS]))
        is_short = len(said) < _FEW_WORDS if mark == "(" else len(said) <= _FEW_WORDS
        return bool(_DENIES.search(opening)) or (is_short and not is_remark)

    def contradicts(self, rest: str, code: int) -> bool:
        """Whether what follows an answer takes it back."""
        sentences = _SENTENCES.split(normal(_QUOTATION.sub("it", rest)))
        turns = " ".join(s for s in sentences if _TURNS.match(s) or re.match(_CONCLUDES, s))
        return bool(self._named(turns) - {code}) or any(map(_TAKES_BACK.search, sentences))

    def _named(self, text: str) -> set[int]:
        """The labels that stand alone: 'is calm', but neither 'a calm word' nor 'not calm'."""
        return {
            self._codes[match[1]]
            for match in self._label.finditer(text)
            if not _DESCRIBES.match(text, match.end(), match.end() + 9)
            and not _IS_PASSED_OVER.search(text, max(0, match.start() - 30), match.start())
        }

    def _claim(self, sentences: list[str], at: int) -> Claim | None:
        sentence = re.sub(r"\A(yes|no)(?= it\b)", r"\1,", sentences[at])[:400]
        # What the item says may be the reason for a label that came first.
        lead = re.split(" [-–—] ", sentence)[0]
        if not self._label.search(sentence) or _SUPPOSES.match(lead):
            return None
        if match := self._flag.fullmatch(sentence):  # "Toxic: no"
            own = self._code(match)
            other = 1 - own if own >= 0 and {*self._codes.values()} == {0, 1} else None
            code = own if match["yes"] else self._opposites.get(own, other)
            return None if code is None else Claim(True, code, at)
        if (match := self._opening.fullmatch(sentence)) and sentence[-1] != "?":
            rest, code, is_short = match["rest"], self._code(match), len(match["label"]) < 3
            is_doubtful = code in self._opposites or rest.count(" ") < 4
            has_colon = rest.startswith(":")
            is_heading = has_colon and (is_short or (is_doubtful and _DENIES.search(rest)))
            is_a_point = re.match(r"1[.)]|\d\)|.\).* is ", sentence) and (rest[2:] or sentences[1:])
            is_a_step = at > 0 and sentence.startswith("- ") and has_colon
            if is_heading or is_a_point or is_a_step or (is_short and match["noun"]):
                return None
            if at == 0 or has_colon or not re.search(r"\w", rest):
                return Claim(True, code, at, rest)
        if (match := self._field.fullmatch(sentence)) and self._is_own(match, sentences):
            return Claim(rank(match["name"]) < Rank.UNKNOWN, self._code(match), at, match["rest"])
        if match := self._stated(sentence, len(sentences)):
            return Claim(bool(match["concludes"]), self._code(match), at, match["rest"])
        match = self._stated(_NEGATION.sub("", sentence, 1), len(sentences))
        code = self._opposites.get(self._code(match)) if match else None
        return None if code is None else Claim(False, code, at)

    def _stated(self, sentence: str, n_sentences: int) -> re.Match[str] | None:
        if not (match := self._sentence.fullmatch(sentence)):
            return self._winner.fullmatch(sentence)
        is_everyday = EVERYDAY.fullmatch(match["label"])
        if match["more"] and (is_everyday or not match["form"]):
            return None
        if match["any"]:  # "The ending is happy" may be about any part or aspect of the item
            is_all = n_sentences == 1 and not match.start("any") and not is_everyday
            return match if is_all and rank(match["any"]) != Rank.ASIDE else None
        return match if match["form"] or match["concludes"] or not is_everyday else None

    def _is_own(self, field: re.Match[str], sentences: list[str]) -> bool:
        """'Tone: calm'. A yes or a number could be any field's, so it must be the only field's."""
        pairs = (re.match(r"([^:]{1,40}): (.*)", s) for s in sentences if s != field.string)
        others = [pair[2] for pair in pairs if pair and rank(pair[1]) != Rank.ASIDE]
        is_foreign = others or is_about_another_task(field["name"], self._task)
        is_a_topic = field["noun"] and field["name"] == "topic"  # "Topic: toxic speech"
        if is_a_topic or (EVERYDAY.fullmatch(field["label"]) and is_foreign):
            return False
        is_aside = rank(field["name"], self._task) == Rank.ASIDE and field["name"][:3] != "is "
        return not is_aside and not any(re.match(f"(?!unknown|n/a){DOUBT}", v) for v in others)

    def _code(self, match: re.Match[str]) -> int:
        codes = {self._codes[spelling] for spelling in self._label.findall(match["label"])}
        return self._codes.get(match["label"], codes.pop() if len(codes) == 1 else AMBIGUOUS)
