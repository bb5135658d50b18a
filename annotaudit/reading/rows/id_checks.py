"""Ids that do not stand for one item each: marks for a gap, rounded numbers, a document's id."""

from dataclasses import replace

import numpy as np
import polars as pl

from annotaudit.columns import Column
from annotaudit.columns.repeats import has_repeats
from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import names
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.grid import COUNTER
from annotaudit.reading.ids import GAP_MARKS
from annotaudit.reading.rows.changed_texts import changed, other_texts
from annotaudit.spelling import name_key, quoted
from annotaudit.stats.arrays import Ints

_GAP_NUMBERS = ["-1", "-9", "-99", "-999"]
_GAPS = [*GAP_MARKS, *_GAP_NUMBERS, "none", "undefined", "unknown"]
_GAP = f"(?i)^(?:{'|'.join(map(pl.escape_regex, _GAPS))})$"
_EXPONENT = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$|^[0-9]\.[0-9]+[eE][12][0-9]$"
_FIFTEEN_DIGITS = r"^[0-9]{15}0{2,}$"
_LONGEST_TEXT = 2_000
_MOST_COMPARED = 2_000


def check_ids(layouts: list[Layout], columns: list[Column], suspects: list[Ints]) -> None:
    """`columns` are each grid's ids, of which only the `suspects` can repeat."""
    seen: set[str] = set()
    usual = pl.concat(ids.head(1000) for ids in columns[:50])
    shards: dict[tuple[object, ...], list[tuple[Layout, pl.Series]]] = {}
    for layout, column, rows in zip(layouts, columns, suspects, strict=True):
        if len(rows) < len(column):
            layout = replace(layout, grid=replace(layout.grid, cells=layout.grid.cells.at(rows)))
        ids = column.gather(rows)
        _refuse_gaps(layout, ids, usual, seen)
        _refuse_rounded(layout, ids, column.spread(), is_joined=len(layouts) > 1)
        shards.setdefault((*layout.grid.columns, *sorted(layout.annotators)), []).append(
            (layout, ids)
        )
    for own in shards.values():
        _refuse_shared([layout for layout, _ in own], pl.concat(ids for _, ids in own))


def letters(text: pl.Expr) -> pl.Expr:
    """What is left of a text after saving, quoting and tidying."""
    plain = text.str.head(_LONGEST_TEXT).str.normalize("NFKC").str.to_lowercase()
    return plain.str.replace_all(r"\W", "")


def _refuse_gaps(layout: Layout, ids: pl.Series, usual: pl.Series, seen: set[str]) -> None:
    gaps = ids.filter(ids.str.contains(_GAP))
    for gap in gaps.unique().sort():
        others = usual.filter(usual != gap)
        # NA is also Namibia, and -1 one of the numbers around 0.
        if gap in _GAP_NUMBERS:
            is_alike = others.str.starts_with("-").any()
        else:
            are_as_long = others.str.contains(rf"^\p{{L}}{{{len(gap)}}}$").all()
            is_alike = gap.isalpha() and len(others) > 0 and are_as_long
        if not is_alike and (gap in seen or (gaps == gap).sum() > 1):
            raise AnnotauditError(
                f"{layout.grid.name}: several rows have '{gap}' in column '{layout.id}', the item "
                f"id, and would be joined as one item. If it means no id, add --missing "
                f"{quoted(gap)}. Otherwise name another column with --id."
            )
        seen.add(gap)


def _refuse_rounded(layout: Layout, ids: pl.Series, spread: pl.Series, *, is_joined: bool) -> None:
    sample = spread.gather_every(max(1, len(spread) // 5000))
    is_exponent, is_long = sample.str.contains(_EXPONENT), sample.str.contains(r"^[0-9]{17,}$")
    # A spreadsheet keeps 15 digits, so that every longer id ends in zeros.
    is_cut = is_long.any() and sample.filter(is_long).str.contains(_FIFTEEN_DIGITS).all()
    rounded = sample.filter(is_long if is_cut else is_exponent)
    if len(rounded) and ((is_joined and not is_cut) or _keys(layout, ids).is_duplicated().any()):
        fix = f"--id {quoted(layout.text)}" if layout.text else "--id"
        raise AnnotauditError(
            f"{layout.grid.name}: a spreadsheet has rounded the ids in column '{layout.id}', such "
            f"as '{rounded[0]}', so different items can share one. Save the original again with "
            f"that column as text, or name another with {fix}."
        )


def _keys(layout: Layout, ids: pl.Series) -> pl.DataFrame:
    """What no two rows have in common, unless they are the same answer."""
    others = (layout.grid.text(c).alias(f"key {at}") for at, c in enumerate(layout.beside_the_id))
    return pl.DataFrame([ids, *others])


def _refuse_shared(shards: list[Layout], ids: pl.Series) -> None:
    layout, frame = shards[0], shards[0].grid.cells
    # In an evaluation's log, each of these gives another reply to grade.
    is_a_log = layout.grid.is_export and "output" in frame
    outputs = [c for c in ("epoch", "provider", "promptIdx") if is_a_log and c in frame]
    telling = [c for c in (*outputs, layout.text) if c and c != layout.id]
    if layout.is_id_guessed and not layout.is_long:
        telling += [c for c in layout.free_columns if names.numbers_a_part(c)]
    if not telling or not has_repeats(Column.of(ids)):
        return
    parts, start = [], 0
    for own in shards:
        keys = _keys(own, ids.slice(start, own.grid.height))
        parts.append(keys.hstack(own.grid.cells.whole(telling)).cast(pl.String))
        start += keys.height
    rows, key = pl.concat(parts), keys.columns
    if layout.is_long and layout.id != COUNTER and names.is_surely_text(layout.text or ""):
        key = key[: 1 + bool(layout.task)]  # the annotators must have had the same text, too
    for column in telling:
        differing = rows.select(*key, column).drop_nulls(column).unique(maintain_order=True)
        differing = differing.filter(pl.len().over(key) > 1).with_columns(
            text=letters(pl.col(column)), shown=column
        )
        text, fullest = pl.col("text"), pl.col("text").max().over(key)
        # A text that one file cut short is the same text.
        is_same = fullest.str.starts_with(text) if column == layout.text else text == fullest
        if (clashes := differing.filter(~is_same)).height:
            item, n = clashes[key[0]][0], clashes[key[0]].n_unique()
            values = differing.filter(pl.col(key[0]) == item)["shown"].head(2)
            more = f" (and so for {n - 1:,} more ids)" if n > 1 else ""
            raise AnnotauditError(
                f"{layout.grid.name}: the duplicate id '{item}' stands for different items: column "
                f"'{column}' has {listed(values)} for it{more}. {task_hint(layout)}Give each "
                f"item an id of its own, or name a key of several columns: "
                + key_flags(layout, column)
            )


def task_hint(layout: Layout) -> str:
    """A sentence, with its trailing space, on a column that may name tasks; or nothing."""
    task = names.likeliest(layout.free_columns, names.task_rank)
    return f"If the rows are different tasks, add --task {quoted(task)}. " if task else ""


def key_flags(layout: Layout, column: str) -> str:
    own = layout.key or [(layout.id if layout.id != COUNTER else layout.grid.find("testIdx")) or ""]
    flags = " ".join(f"--id {quoted(name)}" for name in (*own, column) if name)
    frame, references = layout.grid.cells, layout.references
    if references and len(own) == 1 and own[0] in frame and column != layout.text:
        # Rows that always have the same reference are one item's runs.
        n_ids = frame[own[0]].n_unique()
        if n_ids > 1 and frame.whole([own[0], *references]).n_unique() == n_ids:
            flags += f" --group {quoted(own[0])}"
    return flags


def check_texts(layouts: list[Layout], items: list[Ints]) -> list[str]:
    """Ids that match by chance show in texts that do not. `items` are each grid's rows' items."""
    with_text = [(at, layout) for at, layout in enumerate(layouts) if layout.text][:10]
    notes = [
        f"{layout.grid.name} holds no id of yours, so the tool's own numbers were used as ids."
        for layout in layouts
        if layout.id == COUNTER
    ][:1]
    numbered = [own for own in layouts if names.is_row_number(own.id or "")]
    if len(with_text) < 2 and numbered:
        notes.append(
            f"{numbered[0].grid.name} was joined by its row numbers, which match the other files' "
            "only if no rows were sorted or dropped in between."
        )
    for at, layout in with_text[1:]:
        (first_at, first), a, b = with_text[0], pl.col("text"), pl.col("text_right")
        own = _first_texts(layout, items[at])
        pairs = _texts(first, items[first_at], own["item"]).join(own, on="item")
        pairs = pairs.with_columns(letters(a), letters(b))
        is_same = (a.str.starts_with(b) | b.str.starts_with(a)).any().over("item")
        differing, n_all = pairs.filter(~is_same).unique("item"), pairs["item"].n_unique()
        if not differing.height:
            continue
        problem = (
            f"{first.grid.name} and {layout.grid.name} give different texts for "
            f"{differing.height:,} of {n_all:,} ids that were compared"
        )
        fix = f"Join on the text with --id {quoted(layout.text or '')}"
        if COUNTER in (first.id, layout.id) and differing.height > n_all / 2:
            raise AnnotauditError(
                f"{problem}: a labelling tool's own numbers are not your ids. {fix}, or export "
                "with your ids."
            )
        n_moved = _n_among(differing["text_right"], first.grid.lazy_text(first.text or ""))
        if n_moved > (0 if {first, layout} & {*numbered} else max(1, 0.02 * n_all)):
            raise AnnotauditError(
                f"{problem}, and have those texts under other ids: the rows were sorted or "
                f"numbered again. {fix}, or pass the files in their earlier order."
            )
        notes.append(f"{problem}. Check that their ids mean the same items.")
    return notes


def check_peoples_texts(layouts: list[Layout], items: list[Ints], ids: Column) -> None:
    """A file of people's labels must have the texts of the data's file under the same name."""
    roles = {at: {*own.annotators.values()} for at, own in enumerate(layouts) if own.text}
    for at in (at for at, own in roles.items() if own and "llm" not in own):
        column = layouts[at].text or ""
        # Under another name, a guessed column may be a rater's remark or a whole prompt.
        data = [
            _texts(layouts[other], items[other], items[at])
            for other, own in roles.items()
            if ("llm" in own or not own) and _is_one_column(column, layouts[other].text or "")
        ]
        if not data:
            continue
        known = pl.concat(data).unique("item", keep="first")
        pairs = _texts(layouts[at], items[at]).join(known, on="item", maintain_order="left")
        if len(found := pairs["item"].gather(changed(pairs["text"], pairs["text_right"]))):
            name = layouts[at].grid.name
            raise AnnotauditError(other_texts(name, ids[found[0]], found.n_unique(), column))


def _texts(layout: Layout, items: Ints, among: Ints | pl.Series | None = None) -> pl.DataFrame:
    rows = np.arange(len(items)) if among is None else np.flatnonzero(np.isin(items, among))
    texts = layout.grid.lazy_text(layout.text or "").gather(rows)
    return pl.DataFrame({"item": items[rows], "text": texts}).drop_nulls()


def _first_texts(layout: Layout, items: Ints) -> pl.DataFrame:
    found, start = pl.DataFrame(), 0
    for texts in layout.grid.lazy_text(layout.text or "").blocks():
        block = pl.DataFrame({"item": items[start : (start := start + len(texts))], "text": texts})
        if len(found := pl.concat([found, block.drop_nulls()])) >= _MOST_COMPARED:
            break
    return found.head(_MOST_COMPARED)


def _n_among(wanted: pl.Series, texts: Column) -> int:
    """`wanted` are down to their letters."""

    def has(cells: pl.Series) -> pl.Series:
        return wanted.is_in(cells.to_frame().select(letters(pl.first())).to_series().implode())

    return int(np.any(texts.each(has), axis=0).sum())


def _is_one_column(first: str, second: str) -> bool:
    return name_key(first) == name_key(second) or all(map(names.is_surely_text, (first, second)))
