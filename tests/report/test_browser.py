"""The page in headless Chromium."""

import re
import shutil
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

import annotaudit
from annotaudit.report.next_step import next_step
from annotaudit.report.page import page
from annotaudit.report.task_view import task_views
from tests import simulation as sim
from tests.checks.regression.speeches import AWKWARD, awkward
from tests.report.results import stored
from tests.report.shapes import SHAPES

pytestmark = pytest.mark.browser
sync_api = pytest.importorskip("playwright.sync_api")
axe = pytest.importorskip("axe_playwright_python.sync_playwright")

# The browser itself must not call home either.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
CORPORA = {"mtbench": {}, "media_bias": {"fallback": "0"}, "xstest": {"by": "system"}}
UNFOLD = """document.querySelectorAll("details:not(.task)").forEach(one => one.open = true)"""
# Each line of text in a chart or on the first screen must lie in its box, clear of all others.
COLLISIONS = """() => {
  const faults = [];
  for (const box of document.querySelectorAll("figure, header, .next")) {
    if (box.closest("details:not([open])")) continue;
    const frame = box.getBoundingClientRect(), seen = [];
    const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode()); ) {
      if (!node.data.trim() || node.parentElement.closest("table, title")) continue;
      const range = document.createRange();
      range.selectNode(node);
      for (const r of range.getClientRects()) {
        if (r.left < frame.left || r.right > frame.right) faults.push(`clipped: ${node.data}`);
        const middle = (r.top + r.bottom) / 2;
        for (const [other, o] of seen) {
          const across = Math.min(r.right, o.right) - Math.max(r.left, o.left);
          if (other !== node && across > 2 && o.top < middle && middle < o.bottom)
            faults.push(`${node.data} overlaps ${other.data}`);
        }
        seen.push([node, r]);
      }
    }
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@contextmanager
def opened(browser, path, **options):
    """A tab that must log no error and ask for nothing but the page."""
    with browser.new_context(**options) as context:
        tab, errors, requests = context.new_page(), [], []
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", errors.append)
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.as_uri())
        yield tab
        assert not errors and requests == [path.as_uri()]


def written(tmp_path, result):
    (tmp_path / "report.html").write_text(page(result), encoding="utf-8")
    return tmp_path / "report.html"


@pytest.fixture(scope="module", params=["demo", *CORPORA])
def real_report(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "demo":
        from annotaudit.api.demo import demo

        demo(output=folder)
    else:
        data = request.getfixturevalue("corpora") / request.param / "labels.csv"
        command = annotaudit.compare if request.param == "mtbench" else annotaudit.audit
        command(data, llm="llm_*", output=folder, **_reference(request.param))
    return folder / "report.html"


def _reference(corpus):
    return CORPORA[corpus] | ({"gold": "gold"} if corpus == "media_bias" else {"human": "human_*"})


def assert_legible(tab):
    tab.evaluate(UNFOLD)
    for width in (375, 1200):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(COLLISIONS) == []
    # A4 within its margins. Paper cannot scroll, so tables must fit too.
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 718, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 718
    assert tab.evaluate(COLLISIONS) == []


def assert_accessible(tab):
    # Tables repeat one style, and axe takes a second for every few hundred cells.
    tab.evaluate(
        "document.querySelectorAll('tbody tr:nth-child(n+3), .errors "
        "li:nth-child(n+3)').forEach(row => row.remove())"
    )
    tab.evaluate(
        "document.querySelectorAll('.matrices > :nth-child(n+3)').forEach(one => one.remove())"
    )
    tab.evaluate("document.querySelectorAll('#task-1 details').forEach(one => one.open = true)")
    only_violations = {"resultTypes": ["violations"]}
    assert axe.Axe().run(tab, options=only_violations).response["violations"] == []
    tab.emulate_media(color_scheme="dark")
    colours = only_violations | {"runOnly": ["color-contrast", "link-in-text-block"]}
    assert axe.Axe().run(tab, options=colours).response["violations"] == []


def test_a_real_report_is_legible_on_a_phone_and_a_desk(browser, real_report):
    with opened(browser, real_report) as tab:
        assert_legible(tab)


def test_a_real_report_is_accessible_in_light_and_dark(browser, real_report):
    with opened(browser, real_report) as tab:
        assert_accessible(tab)


def test_a_cell_of_a_real_report_leads_to_its_items(browser, real_report):
    with opened(browser, real_report) as tab:
        tab.get_by_text("Which items are wrong?").first.click()
        errors = tab.locator(".errors").first
        cell = errors.locator("[data-cell]").last
        name = cell.locator("xpath=ancestor::table/caption").inner_text()
        label = cell.locator("xpath=ancestor::tr/th").inner_text()
        cell.click()
        status = errors.locator("output").inner_text()
        n_here, n_all = re.search(r": ([\d,]+) of ([\d,]+)", status).groups()
        assert (
            status.startswith(f"Errors of {name}, reference {label},")
            and n_all == cell.inner_text()
        )
        assert ("errors.csv" in status) == (n_here != n_all)
        texts = [text.lower() for text in errors.locator("li:visible").all_inner_texts()]
        assert len(texts) == min(int(n_here), 25) > 0
        assert all(f" is {label.lower()}." in text and name.lower() in text for text in texts)


@pytest.mark.parametrize("real_report", ["demo"], indirect=True)
def test_the_demo_answers_in_few_words_and_lists_what_was_recovered(browser, real_report):
    with opened(browser, real_report, viewport={"width": 375, "height": 667}) as tab:
        words = tab.inner_text("body").split()
        first = " ".join(words[:900])
        assert len(words) < 900
        assert all(one in first for one in ("Fallback rate", "Miss rate", "Fleiss' kappa is -0.01"))
        command = tab.locator(".command").first.bounding_box()
        assert command["y"] + command["height"] < 667
        tab.get_by_text("Which items are wrong?").first.click()
        tab.get_by_label("Recovered").first.check()
        texts = tab.locator(".errors li:visible").all_inner_texts()
        assert len(texts) == 25 and all("(recovered)" in text for text in texts)


def test_the_filters_work_by_keyboard_and_are_named_in_print(browser, tmp_path):
    with opened(browser, written(tmp_path, stored())) as tab:
        tab.get_by_text("Which items are wrong?").focus()
        tab.keyboard.press("Enter")
        tab.get_by_label("Errors of").focus()
        for key in ("ArrowDown", "ArrowDown", "Tab", "ArrowDown"):
            tab.keyboard.press(key)
        texts = tab.locator(".errors li:visible p[dir]").all_inner_texts()
        # The hateful items are the even ones, and gpt found items 2 and 8.
        assert [text.split()[-1] for text in texts] == ["0", "4", "6", "10"]
        assert tab.inner_text("output").startswith("Errors of gpt, reference hateful: 4 of 17 (see")
        for key in ("Tab", "Tab", "d", "Space", "1", "Enter"):
            tab.keyboard.press(key)
        tab.emulate_media(media="print")
        assert tab.locator("output").is_visible() and not tab.locator(".filters").is_visible()
        assert tab.inner_text("output").endswith("hateful, containing “d 1”: 1 on this page.")


def test_the_page_reads_without_javascript(browser, tmp_path):
    with opened(browser, written(tmp_path, stored()), java_script_enabled=False) as tab:
        tab.get_by_text("Which items are wrong?").click()
        assert tab.locator(".errors li:visible").count() == 12
        assert not tab.locator(".filters").is_visible()
        assert "lists a random 12 of the 19 errors of the vote" in tab.inner_text(".errors")
        tab.locator("[data-cell]").first.click()
        assert "id-0 is hateful" in tab.inner_text("li:target")


def test_names_stay_in_view_as_a_wide_table_scrolls(browser, tmp_path):
    with opened(
        browser, written(tmp_path, stored()), viewport={"width": 320, "height": 600}
    ) as tab:
        tab.evaluate(UNFOLD)
        box = tab.locator(".scroll[aria-label*='misses and precision']").last
        name = box.locator("tbody th").last
        before = name.bounding_box()["x"]
        assert box.evaluate("box => (box.scrollLeft = 999, box.scrollLeft)") > 40
        assert name.bounding_box()["x"] == pytest.approx(before, abs=1)


def test_every_section_is_accessible(browser, tmp_path):
    with opened(browser, written(tmp_path, stored(compared=True))) as tab:
        assert_accessible(tab)


@pytest.mark.parametrize("shape", SHAPES)
def test_an_awkward_shape_is_legible(browser, tmp_path, shape):
    with opened(browser, written(tmp_path, SHAPES[shape]())) as tab:
        assert_legible(tab)
        assert tab.evaluate("window.broken") is None


def test_the_legibility_check_sees_an_overlap(browser, tmp_path):
    with opened(browser, written(tmp_path, stored())) as tab:
        tab.evaluate(UNFOLD)
        tab.add_style_tag(content=".axis { width: 40px }")
        assert any("overlaps" in fault for fault in tab.evaluate(COLLISIONS))


def test_print_is_light_and_shows_the_folded_tasks(browser, tmp_path):
    result = stored(tasks=tuple("abcde"), healthy="bcde")
    with opened(browser, written(tmp_path, result), color_scheme="dark") as tab:
        last = tab.locator("#task-4 figure").first
        assert not last.evaluate("node => node.checkVisibility()")
        tab.emulate_media(media="print")
        assert last.evaluate("node => node.checkVisibility()")
        assert (
            tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        )


@pytest.fixture(scope="module")
def searchable(tmp_path_factory):
    """Both LLMs miss the first 60 items."""
    texts = ["They don’t vote", "We don't know", "Café  au lait", "Its owner", *["Words"] * 96]
    frame = pl.DataFrame(
        {
            "id": [f"k-{n:03}" for n in range(100)],
            "text": texts,
            "source": ["forum"] * 5 + ["l’Équipe"] * 2 + ["news"] * 93,
            "gold": ["Yes"] * 70 + ["No"] * 30,
            **{f"llm_{n}": ["Label: No"] * 60 + ["Yes"] * 10 + ["No"] * 30 for n in "ab"},
        }
    )
    folder = tmp_path_factory.mktemp("searchable")
    annotaudit.audit(frame, llm="llm_*", gold="gold", by="source", output=folder)
    return folder / "report.html"


def test_search_finds_an_items_own_words_and_none_of_the_pages(browser, searchable):
    found = {"vote": 1, "don't": 2, "DON’T": 2, "cafe\u0301 au": 1, "k-00": 10, "forum": 5}
    found |= {"l'équipe": 2} | dict.fromkeys(["it's", "item", "llm_a", "yes", "source", "label"], 0)
    with opened(browser, searchable) as tab:
        tab.get_by_text("Which items are wrong?").click()
        for words, n_items in found.items():
            tab.get_by_label("Search").fill(words)
            assert tab.locator(".errors li:visible").count() == n_items, words
        assert (searchable.parent / tab.get_attribute(".errors .note a", "href")).is_file()


def test_tab_goes_on_from_the_items_that_were_just_shown(browser, searchable):
    with opened(browser, searchable) as tab:
        tab.get_by_text("Which items are wrong?").click()
        tab.locator("[data-cell]").last.press("Enter")
        tab.keyboard.press("Tab")
        assert tab.inner_text(":focus") == "Show all"
        tab.keyboard.press("Enter")
        assert tab.locator(".errors li:visible").count() == 60
        assert tab.inner_text(":focus") == tab.locator(".errors li").nth(25).inner_text()
        tab.keyboard.press("Tab")
        assert tab.inner_text(":focus") == "Do the groups differ?"


@pytest.mark.parametrize("real_report", ["demo"], indirect=True)
def test_the_demo_lists_what_its_offsets_broke(browser, real_report):
    with opened(browser, real_report) as tab:
        tab.get_by_text("Which items are wrong?").first.click()
        errors = tab.locator(".errors").first
        errors.get_by_label("Broken by a correction").check()
        errors.get_by_text("Show all").click()
        texts = errors.locator("li:visible").all_inner_texts()
        assert all("broke it, giving" in text for text in texts)
        # Misses of Neutral go from 0 to 29.
        assert sum("Offsets for smollm2-360m broke it" in text for text in texts) == 29
        assert errors.locator("output").inner_text().endswith(f": {len(texts)} items on this page.")


def test_the_first_screen_names_every_failing_class_of_every_task(browser, tmp_path):
    rng, names = np.random.default_rng(0), [f"class-{letter}" for letter in "abcdefgh"]
    truth = rng.integers(8, size=800)
    lost = {"one": range(1, 7), "two": (2, 5), "three": (3, 7), "sound": ()}
    frame = pl.concat(
        sim.frame([np.where(np.isin(truth, own), 0, truth)], gold=truth, names=names).with_columns(
            task=pl.lit(task)
        )
        for task, own in lost.items()
    )
    result = annotaudit.audit(frame, llm="llm_*", gold="gold", task="task", output=tmp_path)
    with opened(browser, tmp_path / "report.html", viewport={"width": 375, "height": 667}) as tab:
        box, lines = tab.locator("header").bounding_box(), tab.inner_text("header").splitlines()
        assert box["y"] + box["height"] < 667 and "sound" not in "".join(lines)
        for task, own in lost.items():
            said = " ".join(line for line in lines if re.search(rf"\b{task}(:| \()", line))
            assert all(names[code] in said for code in own)
    assert all(names[code] in str(result) for code in lost["one"])


@pytest.mark.parametrize("has_clipboard", [True, False])
def test_each_task_has_a_command_that_its_button_copies(browser, tmp_path, has_clipboard):
    result = stored(tasks=tuple("abcde"), healthy="de", file="my <labels>.csv")
    with opened(browser, written(tmp_path, result), permissions=["clipboard-read"]) as tab:
        if has_clipboard:
            tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
        else:
            tab.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject() }")
        tab.evaluate("document.querySelectorAll('details.task').forEach(one => one.open = true)")
        for box, view in zip(tab.locator(".next:visible").all(), task_views(result), strict=True):
            box.get_by_role("button", name="Copy").click()
            box.get_by_text("Copied").wait_for()
            copied = tab.evaluate("navigator.clipboard.readText()")
            assert copied == next_step(view).command(view.place)


# The tables that scroll and have a column of classes, and those of them that lose it on the way.
LOST_CLASSES = """() => {
  const [wide, lost] = [[], []];
  for (const box of document.querySelectorAll(".scroll")) {
    const names = [...box.querySelectorAll("thead th")].map((one) => one.textContent);
    const at = names.findIndex((name) => /^(Class|Label|Worst class|Reference)$/.test(name));
    box.scrollLeft = 9999;
    if (at < 0 || !box.scrollLeft) continue;
    box.scrollIntoView();
    wide.push(box.ariaLabel);
    const row = box.querySelector("tbody tr");
    for (const cell of [row.cells[0], row.cells[at], row.lastElementChild]) {
      const r = cell.getBoundingClientRect();
      const seen = [r.left + 2, r.right - 2].map((x) => document.elementFromPoint(x, r.top + 5));
      if (!seen.every((one) => cell.contains(one))) lost.push([box.ariaLabel, cell.innerText]);
    }
  }
  return [wide, lost];
}"""


def test_a_wide_table_keeps_its_class_in_view_on_a_phone(browser, real_report):
    with opened(browser, real_report, viewport={"width": 375, "height": 667}) as tab:
        tab.evaluate(UNFOLD)
        wide, lost = tab.evaluate(LOST_CLASSES)
        assert any("misses and precision" in title for title in wide) and lost == []


@pytest.mark.parametrize("word", ["Macro-F1", "Offsets"])
def test_a_term_is_explained_where_it_first_appears(browser, real_report, word):
    meaning = re.compile(f"{word} (scores misses|are numbers)")
    with opened(browser, real_report) as tab:
        for _ in ("as it opens", "unfolded"):
            text = tab.inner_text("main").partition("About this report")[0]
            if (first := text.lower().find(word.lower())) >= 0:
                assert meaning.search(text[first : first + 450])
            tab.evaluate(UNFOLD)


def test_a_forest_plot_and_a_trend_are_legible(browser, tmp_path):
    annotaudit.audit(awkward(), output=tmp_path, **AWKWARD)
    with opened(browser, tmp_path / "report.html") as tab:
        assert tab.get_by_text("Correction changes the conclusion").is_visible()
        assert tab.locator(".trend").count() == 1 and not tab.evaluate("window.broken")
        assert_legible(tab)
