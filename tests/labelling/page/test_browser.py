"""People at the page, in headless Chromium, with the real command behind it."""

import json
import re
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

from annotaudit import audit
from tests.labelling.page.serving import (
    OFFLINE,
    Tab,
    labels_by_text,
    running,
    write_corpus,
    write_tones,
)
from tests.labelling.people import read

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("in_an_empty_folder")]
sync_api = pytest.importorskip("playwright.sync_api")
axe = pytest.importorskip("axe_playwright_python.sync_playwright")
expect = sync_api.expect
expect.set_options(timeout=30_000)

FILES = ["data.csv", "to-label.csv"]
KEYS = {"No": "1", "Yes": "2"}
PHONE = {"viewport": {"width": 340, "height": 640}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@contextmanager
def opened(browser, server, **options):
    """A tab whose script must not fail, and which may ask nothing of anybody else."""
    with browser.new_context(**options) as context:
        tab, errors, requests = context.new_page(), [], []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.responses = []
        tab.on("response", lambda response: tab.responses.append(response))
        context.on("request", lambda request: requests.append(request.url))
        tab.goto(server.address)
        expect(tab.locator("h1:visible")).to_be_visible()
        yield tab
    assert not errors
    assert all(url.startswith(server.address.split("?")[0]) for url in requests)


def shown(tab):
    return tab.locator("#item .text").first.text_content()


def label(tab, truth, n, pause=0.0):
    """Returns what was answered."""
    given, start = {}, time.monotonic()
    for at in range(n):
        time.sleep(max(start + at * pause - time.monotonic(), 0))
        text = shown(tab)
        given[text] = truth[text]
        tab.keyboard.press(KEYS[truth[text]])
    return given


def saved(tab, n):
    expect(tab.locator("#saved")).to_have_text(f"{n} saved")


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=isinstance(name, str))


def assert_is_usable(tab):
    assert tab.evaluate("document.documentElement.scrollWidth <= visualViewport.width")
    report = axe.Axe().run(tab)
    assert not report.violations_count, report.generate_report()


def test_five_keys_a_second_going_back_a_kill_and_a_resume_leave_every_answer_once(browser):
    truth = write_corpus(recall=0.05, prevalence=0.4)
    with running("data.csv", "-n", 50) as server, opened(browser, server) as tab:
        expect(tab.get_by_text("About 50 more labels to a verdict")).to_be_visible()
        given = label(tab, truth, 15, pause=0.2)
        tab.keyboard.press("ArrowLeft")
        tab.keyboard.press("ArrowLeft")
        changed = shown(tab)
        assert changed == list(given)[-2]
        expect(button(tab, given[changed])).to_have_attribute("aria-pressed", "true")
        given[changed] = "Yes" if given[changed] == "No" else "No"
        tab.keyboard.press(KEYS[given[changed]])
        given |= label(tab, truth, 5, pause=0.2)
        saved(tab, 20)
        server.kill()
        server.wait()
        unsaved = label(tab, truth, 1)
        expect(tab.get_by_role("alert")).to_contain_text("1 answer not saved")
        before = shown(tab)
        tab.keyboard.press("1")
        assert shown(tab) == before
    assert labels_by_text() == given and audit(FILES).tasks[0].n_reference == 20
    with running("data.csv", "-n", 50) as server, opened(browser, server) as tab:
        assert [shown(tab)] == list(unsaved)
        given |= label(tab, truth, 30)
        expect(tab.get_by_role("heading", name="Not usable")).to_be_visible()
        expect(tab.get_by_text("annotaudit export data.csv to-label.csv")).to_be_visible()
        assert_is_usable(tab)
        with tab.context.expect_page() as report:
            tab.get_by_role("link", name="Open the report").click()
        expect(report.value.locator("h1")).to_contain_text("Do not train")
    result = audit(FILES)
    assert labels_by_text() == given and len(given) == read("to-label.csv").height == 50
    assert (result.verdict, result.tasks[0].n_reference) == ("fail", 50)


def test_nothing_of_the_model_reaches_the_browser_until_the_person_stops(browser):
    truth = write_corpus(n_items=500)
    hidden = {"llm_0": "gpt_zebra"}
    data = read("data.csv").rename(hidden).with_columns(why=pl.lit("okapi"), sure=pl.lit(0.73519))
    data.write_csv("data.csv")
    with running("data.csv", "-n", 6) as server, opened(browser, server) as tab:
        given = label(tab, truth, 4)
        tab.keyboard.press("n")
        tab.keyboard.type("1 or 2, s?")
        tab.keyboard.press("Enter")
        skipped = shown(tab)
        tab.keyboard.press("s")
        given |= label(tab, truth, 1)
        expect(tab.get_by_text("5 items labelled, 1 skipped")).to_be_visible()
        button(tab, "Label another round of 6").click()
        expect(tab.get_by_text("Item 7 of 12")).to_be_visible()
        given |= label(tab, truth, 6)
        expect(button(tab, "Stop here")).to_be_visible()
        assert not tab.get_by_role("link").count()
        page, *replies = (response.text() for response in tab.responses)
        assert not re.search("zebra|okapi|73519", page + "".join(replies))
        # A label is only ever sent as the person's own answer.
        assert not re.search("Yes|No", json.dumps(json.loads(replies[0])["items"]))
        items = next(r.json() for r in reversed(tab.responses) if '"items"' in r.text())["items"]
        assert {key for item in items for key in item} == {"key", "texts", "tasks", "answer"}
        assert all(item["answer"]["values"] == [None] for item in items[6:])
        button(tab, "Stop here").click()
        expect(tab.get_by_role("link", name="Open the report")).to_be_visible()
        button(tab, "Return to 1 skipped item").click()
        assert shown(tab) == skipped
    assert labels_by_text() == given
    assert labels_by_text(column="human_1_side_note") == {skipped: "1 or 2, s?"}


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
def test_two_tabs_a_full_disk_and_a_stale_spreadsheet_each_show_what_happened(browser):
    import resource

    truth, sheet = write_corpus(), Path("to-label.csv")
    with running("data.csv", "-n", 20) as server, opened(browser, server) as tab:
        with opened(browser, server) as other:
            given = label(tab, truth, 3)
            saved(tab, 3)
            other.keyboard.press("1" if given[shown(other)] == "Yes" else "2")
            expect(other.get_by_role("alert")).to_contain_text("another tab")
            assert shown(other) == shown(tab) and labels_by_text() == given

        limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (100, limits[1]))
        pending = label(tab, truth, 1)
        expect(tab.get_by_role("alert")).to_contain_text("1 answer not saved. Cannot write")
        assert labels_by_text() == given
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)
        saved(tab, 4)

        stale = sheet.read_bytes()
        given |= pending | label(tab, truth, 2)
        saved(tab, 6)
        sheet.write_bytes(stale)
        given |= label(tab, truth, 1)
        expect(tab.get_by_role("alert")).to_contain_text("no longer has 2 answers of yours")
        button(tab, "Put them back").click()
        saved(tab, 7)
    assert labels_by_text() == given
    assert sorted(path.name for path in Path().iterdir()) == [*FILES, "to-label.design.json"]


def test_several_tasks_with_a_scale_many_labels_and_hostile_long_text(browser):
    intents = [f"{thing} {fault}" for thing in "abcd" for fault in ("lost", "late", "<i>torn</i>")]
    hostile = "<img src=x onerror=alert(1)></script>{{ 7*7 }}" + "x" * 300
    texts = [f"{'نص طويل جدا ' * 300}\n{hostile} {at}" for at in range(60)]
    columns = {"gpt_intent": intents * 5, "gpt_stars": [0, 1, 2] * 20}
    pl.DataFrame({"id": range(60), "text": texts, **columns}).write_csv("data.csv")
    Path("study.toml").write_text(
        f'columns = "{{annotator}}_{{task}}"\nllm = ["gpt"]\n[[tasks]]\nname = "intent"\n'
        f'labels = {intents}\n[[tasks]]\nname = "stars"\nordinal = true\n'
    )
    Path("guide.txt").write_text(hostile)
    with running("data.csv", "--study", "study.toml", "--guideline", "guide.txt") as server:
        with opened(browser, server) as tab:
            assert shown(tab) in texts and not tab.locator("main img, main i").count()
            assert tab.locator("#guideline .text").text_content() == hostile
            assert tab.locator("#item .text").evaluate("e => e.matches(':dir(rtl)')")
            tab.keyboard.type("lost d\n0")
            tab.keyboard.type("late")
            tab.keyboard.press("ArrowDown")
            tab.keyboard.type("\n2")
            tab.keyboard.type("3")
            saved(tab, 3)
        with opened(browser, server, color_scheme="dark", **PHONE) as tab:
            expect(button(tab, "1")).to_be_in_viewport()
            assert_is_usable(tab)
            button(tab, "1").tap()
            button(tab, "a late").tap()
            saved(tab, 4)
    assert read("to-label.csv").select("human_1_intent", "human_1_stars").rows()[:5] == [
        *[("d lost", "0"), ("b late", "2"), ("a <i>torn</i>", "1")],
        *[("a late", None), (None, None)],
    ]


def test_a_set_of_labels_is_ticked_then_labelled_again_and_settled(browser):
    sets = ["price;speed", "price", "taste", "speed;taste"] * 10
    pl.DataFrame({"text": [f"dish {at}" for at in range(40)], "gpt": sets}).write_csv("data.csv")
    command = ("data.csv", "--multi-label", ";", "-n", 2, "--double", 0.5)
    with running(*command) as first, opened(browser, first) as tab:
        tab.keyboard.type("1233\n\n")
        saved(tab, 2)
        with running(*command, "--as", "Ben") as second, opened(browser, second) as other:
            expect(other.get_by_text("Item 1 of 1")).to_be_visible()
            button(other, "price").click()
            button(other, "Done").click()
            expect(other.get_by_role("heading", name="Your part is done")).to_be_visible()
    with running(*command, "--disagreements") as server, opened(browser, server) as tab:
        expect(tab.get_by_role("group")).to_contain_text("speedperson 1 said yesben said no")
        button(tab, "no").click()
        expect(tab.get_by_text("annotaudit export")).to_be_visible()
    rows = read("to-label.csv")
    assert rows.select("^human_1_.*$").rows() == [("yes", "yes", "no"), ("no", "no", "no")]
    assert rows.select("^human_settled_.*$").row(0) == (None, "no", None)


@pytest.mark.parametrize("device", [{}, PHONE], ids=["keyboard", "phone"])
def test_a_class_is_added_an_item_is_unlabellable_and_the_model_fails(browser, device):
    truth, given = write_tones(), {}

    def press(key, name):
        button(tab, name).tap() if device else tab.keyboard.press(key)

    with running("data.csv", "-n", 80) as server, opened(browser, server, **device) as tab:
        given[shown(tab)] = "unlabellable"
        press("u", "Unlabellable")
        saved(tab, 1)
        keys = {"Negative": "1", "Positive": "2"}
        for _ in range(79):
            label = given[shown(tab)] = truth[shown(tab)]
            if label in keys:
                tab.keyboard.press(keys[label])
                continue
            press("a", "Add a class")
            tab.keyboard.type("unsure\n")
            expect(tab.get_by_role("status")).to_contain_text("reads as no answer")
            assert_is_usable(tab)
            tab.get_by_label("Name of the new class").fill(label)
            press("Enter", "Add")
            saved(tab, len(given))
            keys[label] = "3"
        expect(tab.get_by_text("Do not train on the labels of 'gpt' yet.")).to_be_visible()
    assert labels_by_text() == given


def test_a_verdict_on_the_screen_follows_the_data_and_people_settle_from_it(browser):
    truth = write_corpus(n_items=2000, prevalence=0.4, recall=0.99)
    Tab().label_to_the_end(truth)
    with running("data.csv") as server, opened(browser, server) as tab:
        expect(tab.get_by_role("heading", name="Usable", exact=True)).to_be_visible()
        data = read("data.csv")
        Path("data.csv").write_text("")
        expect(tab.get_by_role("heading", name="The check could not be made")).to_be_visible()
        data.with_columns(data["llm_0"].scatter(range(1600), "No")).write_csv("data.csv")
        expect(tab.get_by_role("heading", name="Not usable")).to_be_visible()
        ben = Tab(name="ben")
        text = ben.texts[0]
        ben.answer(truth | {text: "No" if truth[text] == "Yes" else "Yes"})
        tab.get_by_role("link", name="Settle 1 item").click()
        button(tab, "No").click()
        button(tab, "See or correct the settled labels").click()
        button(tab, "Yes").click()
        saved(tab, 1)
        tab.get_by_role("link", name="Back to your own items").click()
        expect(tab.get_by_text("See or correct the 1 settled label.")).to_be_visible()
    assert labels_by_text(column="human_settled") == {text: "Yes"}


def test_rounds_lead_to_a_pass_across_a_kill(browser):
    truth = write_corpus(n_items=300, prevalence=0.4, recall=0.6, n_llms=3, false_flags=0.1)
    command, shares = ("data.csv", "--until-pass", "--min-accuracy", 0.9), []

    def finish_the_round(tab):
        label(tab, truth, read("to-label.csv")["human_1"].null_count())
        expect(tab.get_by_role("heading", name=re.compile("No pass yet|Usable"))).to_be_visible()
        shares.append(tab.evaluate("document.getElementById('progress').position"))
        if len(shares) <= 2:
            assert_is_usable(tab)
        if goes_on := button(tab, re.compile("Label another round")).count():
            button(tab, re.compile("Label another round")).click()
            expect(tab.get_by_text(re.compile("more labels to a pass"))).to_be_visible()
        return goes_on

    with running(*command) as server, opened(browser, server) as tab:
        assert finish_the_round(tab)
        label(tab, truth, 5)
        saved(tab, 55)
    with running(*command) as server, opened(browser, server, **PHONE) as tab:
        while finish_the_round(tab):
            pass
        expect(tab.get_by_text("accuracy is at least 90%")).to_be_visible()
        expect(tab.get_by_text("annotaudit export data.csv to-label.csv")).to_be_visible()
    assert shares[0] < shares[-1] == 1
    assert audit(FILES).verdict == "pass"
