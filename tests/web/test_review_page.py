"""The review page in Chromium, by keyboard and by touch."""

import json
import time

import pytest
from playwright.sync_api import expect

from tests.support.console import Served, lose_next_answer
from tests.support.waiting import wait_until
from tests.web.test_pages import MARKUP, button

BRANDS = ["Acme", "Hewlett-Packard", *(f"Brand {number}" for number in range(500))]
ATTRIBUTES = [
    {"key": "ref"},
    {"key": "colour"},
    {"key": "brand", "fixedValues": {"file": "brands.txt"}},
    {"key": "width", "type": "number", "unit": "cm", "maximum": 500},
]


def configure(project, provider, **sections):
    (project.folder / "brands.txt").write_text("\n".join(BRANDS))
    provider.answer = lambda call: {"ref": call.ref, "colour": "mauve", "brand": "Acme", "width": None}
    project.configure(provider, ATTRIBUTES, **sections)


def test_a_reviewer_corrects_by_keyboard_and_the_output_topic_has_it(page, project, provider, topics, postgresql):
    database_url = postgresql.new_database()
    configure(project, provider, kafka=topics.settings, database_url=database_url, review={"audit_share": 1})
    topics.send([("lamp", {"text": f"teal lamp by HP, REF-1 {MARKUP}"})])
    project.start_worker()
    served = Served(project)
    topics.wait_for(1)
    page.goto(served.add_user("ann", "reviewer"))
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Review", "Documents"])
    colour, brand, width = (page.get_by_label(key, exact=True) for key in ("colour", "brand", "width"))
    expect(page.locator("#source")).to_contain_text(MARKUP)
    expect(colour).to_be_focused()

    for key in ("Alt+x", *["Shift+ArrowRight"] * 4, "Enter"):
        page.keyboard.press(key)
    expect(colour).to_have_value("teal")
    page.keyboard.press("Tab")
    page.keyboard.type("hewl")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_have_text("Hewlett-Packard")
    page.keyboard.press("Enter")
    expect(brand).to_have_value("Hewlett-Packard")
    page.keyboard.press("Tab")
    page.keyboard.type("44 m")
    page.keyboard.press("Enter")
    expect(page.locator("#refusal")).to_contain_text("width must")
    width.fill("440 mm")
    page.keyboard.press("Enter")
    expect(page.locator("#nothing")).to_contain_text("Nothing to review")

    wrong, right = wait_until(lambda: len(found := topics.results()) == 2 and found, 60, "the correction")
    assert right.json == {"ref": "REF-1", "colour": "teal", "brand": "Hewlett-Packard", "width": 44}
    assert json.loads(right.headers["streamproc-meta"])["model"] == "simulated"
    admin = page.context.browser.new_page()
    admin.goto(served.link)
    expect(admin.locator("#accuracy-now")).to_have_text("0%")
    expect(admin.locator("#accuracy").get_by_role("row", name="ref")).to_have_text("ref100%21% to 100%1")
    (verdict,) = served.api("project").get("/review/verdicts").json()
    assert (verdict["by"], verdict["changes"]["colour"]) == ("ann", {"was": "mauve", "value": "teal"})

    page.keyboard.press("Alt+z")
    expect(colour).to_have_value("mauve")
    wait_until(lambda: len(topics.results()) == 3, 60, "the undoing")
    assert (topics.results()[-1].json, len(provider.calls)) == (wrong.json, 1)


def test_two_reviewers_on_tablets_get_different_items(page, project, provider):
    configure(project, provider, review={"key": "sku", "audit_share": 0})
    records = [{"sku": sku, "text": f"REF-{sku} Acme lamp in teal"} for sku in "abc"]
    project.cli("run", project.path, project.write_records(records), "-o", "out.jsonl")
    served, tablet = Served(project), {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
    ann, bob = (page.context.browser.new_page(**tablet) for _ in range(2))
    for own, name in ((ann, "ann"), (bob, "bob")):
        own.goto(served.add_user(name, "reviewer"))
        expect(own.locator("#item")).to_be_visible()
    keys = [own.locator("#item-key").text_content() for own in (ann, bob)]
    assert len(set(keys)) == 2
    assert ann.evaluate("document.documentElement.scrollWidth") <= 768
    assert button(ann, "Accept").bounding_box()["height"] >= 44

    select_end = (
        "p => getSelection().setBaseAndExtent(p.lastChild, p.lastChild.length - 4, p.lastChild, p.lastChild.length)"
    )
    ann.locator(".source-field p").last.evaluate(select_end)
    button(ann, "Use selection as colour").tap()
    button(ann, "Save correction").tap()
    expect(ann.locator("#last")).to_contain_text(f"Corrected colour of {keys[0]}")
    button(bob, "Skip").tap()
    expect(bob.locator("#nothing")).to_contain_text("2 items left")

    (corrected,) = (record for record in records if record["sku"] == keys[0])
    assert served.api("project").post("/extract", json={"record": corrected}).json()["result"]["colour"] == "teal"


@pytest.fixture
def three_items(project, provider):
    configure(project, provider, review={"key": "sku", "audit_share": 1})
    records = [{"sku": sku, "text": f"REF-{sku} Acme lamp in teal"} for sku in "abc"]
    project.cli("run", project.path, project.write_records(records), "-o", "out.jsonl")
    return Served(project)


def test_a_verdict_whose_answer_was_lost_is_given_once_and_can_be_undone(page, three_items):
    page.goto(f"{three_items.link}&next=/review")
    page.get_by_label("colour", exact=True).fill("teal")
    key = page.locator("#item-key").text_content()
    lose_next_answer(page, "**/verdict")
    button(page, "Save correction").click()
    expect(page.locator("#refusal")).to_contain_text("does not answer")
    button(page, "Save correction").click()
    expect(page.locator("#last")).to_contain_text(f"Corrected colour of {key}")
    expect(page.locator("#toasts")).to_be_empty()
    assert len(three_items.api("project").get("/review/verdicts").json()) == 1


def test_a_late_reading_of_the_draft_does_not_hide_that_the_verdict_failed(page, three_items):
    page.goto(f"{three_items.link}&next=/review")
    drafts = []
    page.route("**/draft", lambda route: drafts.append(route))
    page.route("**/verdict", lambda route: route.abort())
    page.get_by_label("width", exact=True).fill("410 mm")
    button(page, "Save correction").click()
    expect(page.locator("#refusal")).to_contain_text("does not answer")
    drafts[0].continue_()
    expect(page.locator("#values")).to_contain_text("41 cm")
    expect(page.locator("#refusal")).to_be_visible()


def test_a_double_enter_decides_one_item(page, three_items):
    page.goto(f"{three_items.link}&next=/review")
    expect(page.get_by_label("colour", exact=True)).to_be_focused()
    keyboard, sent = page.context.new_cdp_session(page), []
    page.on("request", lambda request: request.url.endswith("/verdict") and sent.append(request))

    def press_enter(at):
        for kind in ("rawKeyDown", "keyUp"):
            keyboard.send("Input.dispatchKeyEvent", {"type": kind, "key": "Enter", "timestamp": at})
        expect(page.locator("#decide")).not_to_have_attribute("aria-busy", "true")
        return page.locator("#counts").text_content()[0], len(sent)

    now = time.time()
    assert [press_enter(now + seconds) for seconds in (0, 0.15, 1)] == [("2", 1), ("2", 1), ("1", 2)]


@pytest.mark.parametrize("way", ["skip", "undo", "filter"])
def test_every_way_out_of_a_typed_correction_asks_first(page, three_items, way):
    page.goto(f"{three_items.link}&next=/review")
    button(page, "Accept").click()
    expect(page.locator("#last")).to_contain_text("Accepted")
    (colour := page.get_by_label("colour", exact=True)).fill("teal")
    page.evaluate("() => { confirm = (question) => void (window.asked = question) }")
    page.locator("#only").select_option("doubtful") if way == "filter" else page.locator(f"#{way}").click()
    assert page.evaluate("window.asked") == f"Discard your correction of {page.locator('#item-key').text_content()}?"
    expect(page.locator("#only")).to_have_value("")
    expect(colour).to_have_value("teal")
