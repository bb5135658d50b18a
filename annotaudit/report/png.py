"""A chart as a PNG, for sites that show no inline SVG."""

import re
import unicodedata
from functools import cache

from resvg_py import svg_to_bytes

from annotaudit.report.blocks import Chart
from annotaudit.report.templating import asset, markup
from annotaudit.report.text import quoted, shortened, unmarked

WIDTH = 760
_MARGIN = 20
_FONTS = "Arial, Helvetica, Liberation Sans, Noto Sans, DejaVu Sans, sans-serif"
_COMMON = ("LATIN", "GREEK", "CYRILLIC", "COMBINING", "HORIZONTAL")
# A space between two words of another script belongs with them, or they would swap places.
_PIECES = re.compile("(?<=[^\x00-\x7f]) [^\x00-\x7f]|.")


def png(chart: Chart) -> bytes:
    return svg_to_bytes(svg(chart), background="#ffffff", zoom=1.25)


@cache
def has_fonts() -> bool:
    """Without a font, resvg leaves the text out and says nothing."""
    letter = f'<text y="8" font-family="{_FONTS}">x</text>'
    picture = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{letter}</svg>'
    return svg_to_bytes(picture) != svg_to_bytes(picture, skip_system_fonts=True)


def svg(chart: Chart) -> str:
    legend, x, line = [], _MARGIN, 0
    for key in chart.legend:
        name = _fitted(key.name, 12, 300)
        width = round(_width(name, 12)) + 36
        if x + width > WIDTH:
            x, line = _MARGIN, line + 1
        legend.append((key, name, x, line))
        x += width
    return (
        markup()
        .get_template("card/chart.svg")
        .render(
            chart=chart,
            title=_wrapped(chart.title, 16, WIDTH - 2 * _MARGIN),
            legend=legend,
            fitted=_fitted,
            runs=_runs,
            width=WIDTH,
            widest_text=round(max((_width(row.text, 12) for row in chart.rows), default=0)) + 12,
            fonts=_FONTS,
            style=asset("page/marks.css"),
        )
    )


def _runs(text: str) -> list[tuple[str, str]]:
    """Each stretch in one script, with a font to try first.

    resvg finds a font for a stretch only when that one font can draw all of it.
    """
    runs: list[tuple[str, str]] = []
    for char in _PIECES.findall(text):
        script = unicodedata.name(char.strip()[:1] or " ", "").split(" ")[0]
        font = "" if char.isascii() or script in _COMMON else f"Noto Sans {script.title()}"
        if runs and (runs[-1][0] == font or script == "ZERO"):
            runs[-1] = runs[-1][0], runs[-1][1] + char
        else:
            runs.append((font, char))
    return runs


def _width(text: str, size: int) -> float:
    """A generous guess, since the font is whichever the machine has."""
    ems = 0.0
    for char in text:
        if unicodedata.category(char) in ("Mn", "Cf"):
            continue
        if char in "MWmw@%…" or unicodedata.east_asian_width(char) in "WF":
            ems += 1.05
        elif char in " .,:;'ijlft()-":
            ems += 0.38
        else:
            ems += 0.63 if char.isascii() and not char.isupper() else 0.78
    return ems * size


def _fitted(sentence: str, size: int, room: float) -> str:
    text = unmarked(sentence)
    most = len(text)
    while most > 6 and _width(shortened(text, most), size) > room:
        most -= 1
    return shortened(text, most)


def _wrapped(sentence: str, size: int, room: float) -> list[str]:
    room /= 1.12  # bold
    lines = [""]
    for word in (_fitted(word, size, room) for word in quoted(sentence).split()):
        if _width(f"{lines[-1]} {word}", size) > room and lines[-1]:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return lines
