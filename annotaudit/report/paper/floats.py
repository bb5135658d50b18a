"""A table as LaTeX floats in type of 9 points, for one column or two. Nothing is scaled down.

The document's measures are not known here, so widths are estimated. All are in points.
"""

import re
from collections.abc import Iterator, Sequence
from math import ceil

from annotaudit.report.blocks import Table
from annotaudit.report.glossary import WEIGHTED
from annotaudit.report.paper.latex import inline, running_text, width

# A column of the usual two-column styles, and the text of the usual one-column ones.
_COLUMN, _PAGE = 215, 395
_GAP = 8
# What an interval in brackets needs, and the most that a long name may claim.
_NARROW, _WIDE = 66, 130
_LINES_ON_A_PAGE = 40
_INTERVAL = re.compile(r"\([-+\d.]+ to [-+\d.]+(\\%)?\)")


def floats(table: Table, label: str) -> Iterator[str]:
    """A long table is continued in further floats, whose labels end in -2, -3 and so on."""
    natural = [max(map(width, column)) for column in zip(table.columns, *table.rows, strict=True)]
    total = sum(natural) + _GAP * (len(natural) - 1)
    is_wrapped, kind = total > _PAGE, "table" if total <= _COLUMN else "table*"
    widths = _narrowed(natural) if is_wrapped else natural
    for at, rows in enumerate(_parts(table, widths)):
        lines = [_line(row, widths if is_wrapped else None) for row in (table.columns, *rows)]
        yield "\n".join(
            [
                rf"\begin{{{kind}}}[tbp]\centering",
                rf"\caption[]{{{_caption(table, rows, is_first=not at)}}}",
                rf"\label{{{label}{f'-{at + 1}' * bool(at)}}}",
                r"\smallskip\fontsize{9}{11}\selectfont",
                rf"\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}",
                rf"\begin{{tabular}}{{@{{}}{_columns(widths, is_wrapped)}@{{}}}}",
                *(r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"),
                r"\end{tabular}",
                f"\\end{{{kind}}}\n\n",
            ]
        )


def _narrowed(natural: Sequence[float]) -> list[float]:
    """Widths that fill `_PAGE`. Short columns keep theirs, and the others share the rest."""
    room = _PAGE - _GAP * (len(natural) - 1)
    least = [min(one, _NARROW) for one in natural]
    wanted = [min(one, _WIDE) - kept for one, kept in zip(natural, least, strict=True)]
    spare = max(room - sum(least), 0) / max(sum(wanted), 1)
    widths = [kept + more * spare for kept, more in zip(least, wanted, strict=True)]
    return [one * room / sum(widths) for one in widths]


def _columns(widths: Sequence[float], is_wrapped: bool) -> str:
    """Wrapped columns are shares of the line, so a wider page breaks fewer cells."""
    if not is_wrapped:
        return "l" * len(widths)
    shares = (int(1000 * one / _PAGE) / 1000 for one in widths)
    return "".join(rf"p{{{share}\linewidth}}" for share in shares)


def _line(row: Sequence[str], widths: Sequence[float] | None) -> str:
    if widths is None:
        return " & ".join(map(inline, row)) + r" \\"
    cells = (_INTERVAL.sub(lambda m: m[0].replace(" ", "~"), c) for c in map(inline, row, widths))
    return " & ".join(rf"\raggedright {cell}" for cell in cells) + r" \tabularnewline"


def _parts(table: Table, widths: Sequence[float]) -> Iterator[list[Sequence[str]]]:
    caption = width(" ".join([table.title, *table.footer]))
    part, n_lines = list[Sequence[str]](), int(1.5 * caption / max(sum(widths), _COLUMN))
    for row in table.rows:
        pairs = zip(map(width, row), widths, strict=True)
        # Lines that are broken are seldom full.
        height = max(1 if cell <= room else ceil(1.1 * cell / room) for cell, room in pairs)
        if part and n_lines + height > _LINES_ON_A_PAGE:
            yield part
            part, n_lines = [], 0
        part.append(row)
        n_lines += height
    yield part


def _caption(table: Table, rows: Sequence[Sequence[str]], *, is_first: bool) -> str:
    cells = " ".join(cell for row in (table.columns, *rows) for cell in row)
    notes = [f"{table.title}.", *table.footer] if is_first else [f"{table.title}, continued."]
    notes += ["Brackets hold 95% intervals."] * bool(re.search(r"\d to [-+\d]", cells))
    notes += [WEIGHTED] * ("weighted" in cells)
    return running_text(" ".join(notes))
