"""In Chromium: a workbench run that meets trouble."""

import re

import openpyxl
from playwright.sync_api import expect

from tests.support.console import Served
from tests.support.layout import layout_faults
from tests.support.provider import api_error, completion, echo

expect.set_options(timeout=60_000)


def extract(page, project, text):
    (sample := project.folder / "sample.csv").write_text(text)
    served = Served(project)
    page.goto(served.link)
    page.goto(f"{served.origin}/workbench")
    page.get_by_label("Sample file").set_input_files(sample)
    page.get_by_role("button", name="Extract attributes").click()
    return served


def saved(page, name, folder):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).first.click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_a_run_goes_past_a_slow_row_names_its_trouble_and_is_resumed(page, project, provider):
    project.configure(provider, provider={"price": {"input": 100, "output": 0}, "timeout_seconds": 24})
    provider.hold("REF-0")
    served = extract(page, project, "text\n" + "".join(f"REF-{number}\n" for number in range(20)))
    hindrances = page.locator("#hindrances")
    expect(page.locator("#progress")).to_contain_text(re.compile(r"19 of 20 rows, \$0\.\d+ so far"))
    expect(hindrances).to_contain_text("Provider: not answering")
    assert layout_faults(page) == {}

    limited = api_error(429, "rate_limit_exceeded", headers={"retry-after": "2"})
    provider.answer = lambda call: limited
    provider.release("REF-0")
    expect(hindrances).to_contain_text(re.compile(r"Provider: rate limited\. Resets in \d s"))
    provider.answer = lambda call: api_error(503)
    expect(hindrances).to_contain_text(re.compile(r"Provider: unavailable.*503.* calls failed at the provider"))
    provider.answer = lambda call: limited
    expect(hindrances).to_contain_text("HTTP 503, and now a rate limit")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#runs")).to_contain_text("It got through 19 of 20 rows")
    expect(hindrances).to_be_hidden()
    assert layout_faults(page) == {}

    page.get_by_role("tab", name="Prompts").click()
    page.get_by_label("User prompt").fill("Since then: {{sourceRecord}}")
    original = project.path.read_text()
    project.path.write_text(original.replace("key: ref", "key: other"))
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#toasts")).to_contain_text("may be paid for again")
    project.path.write_text(original)

    provider.answer, calls = echo, len(provider.calls)
    page.get_by_role("button", name="Resume").click()
    book = openpyxl.load_workbook(saved(page, "Excel", project.folder))
    assert (book.sheetnames, book.active.max_row) == (["Results"], 21)
    assert {call.ref for call in provider.calls[calls:]} <= {"REF-0", None}, "only that row, and health checks"
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)

    served.process.kill()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#runs-card")).to_contain_text("The server gives no figures")


def test_failed_rows_are_in_the_workbook_and_can_be_uploaded_again(page, project, provider):
    project.configure(provider)
    provider.answer = lambda call: completion(None, refusal="No.") if "bad" in call.ref else echo(call)
    extract(page, project, "text,zip,note\nREF-1,1,a\nREF-bad,007,=1+1\nREF-bad2,8,\n")
    book = openpyxl.load_workbook(saved(page, "Excel", project.folder))
    assert list(book["Results"].values) == [("ref",), ("REF-1",)]
    head, failed, _ = book["Failed rows"].values
    assert head == ("_line", "_error", "_message", "text", "zip", "note")
    assert (failed[0], "refused" in failed[2], failed[3:]) == (3, True, ("REF-bad", "007", "=1+1"))
    assert book["Failed rows"]["F2"].data_type == "s"

    asked = {call.text for call in provider.calls if "bad" in call.ref}
    provider.answer = echo
    files = [saved(page, f"Failed records as .{kind}", project.folder) for kind in ("xlsx", "jsonl")]
    for file in files:
        page.get_by_label("Sample file").set_input_files(file)
        expect(page.locator("#sample-name")).to_have_text(file.name)
        calls = len(provider.calls)
        page.get_by_role("button", name="Preview").click()
        expect(page.locator("#estimate")).to_contain_text("All 2 records")
        assert {call.text for call in provider.calls[calls:]} == asked


def test_set_aside_values_are_counted_with_their_remedy_and_can_be_downloaded(page, project, provider):
    project.configure(provider, [{"key": "length", "type": "number", "unit": "mm"}])
    provider.answer = lambda call: {"length": "12 mm" if call.ref == "REF-1" else "1.004 mm"}
    extract(page, project, "text\nREF-1 12 mm\nREF-2 1.004 mm\nREF-3 1.004 mm\n")
    expect(page.locator("#runs")).to_contain_text("Ambiguous, and set aside: length in 2 rows. Set extraction.locale")
    expect(page.get_by_role("group", name="Line 3")).to_contain_text("set aside: 1.004 mm")
    assert layout_faults(page) == {}
    head, first, _ = openpyxl.load_workbook(saved(page, "Doubtful values as .xlsx", project.folder)).active.values
    row = dict(zip(head, first, strict=True))
    assert [row[name] for name in ("_line", "_path", "_value", "text")] == [3, "length", "1.004 mm", "REF-2 1.004 mm"]


def test_lost_requests_for_the_settings_and_a_runs_rows_are_made_again(page, project, provider):
    project.configure(provider)
    for lost in ("**/workbench/settings", "**/runs/*/rows*"):
        page.route(lost, lambda route: route.abort(), times=1)
    extract(page, project, "text\nREF-1\n")
    expect(page.get_by_role("img", name="extracted")).to_be_visible()
    expect(page.locator("#trouble")).to_be_hidden()
