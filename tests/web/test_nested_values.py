"""Objects, lists of objects and categories in the console, in Chromium."""

import json

from playwright.sync_api import expect

from tests.support.console import Served
from tests.support.pdfs import pdf

expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=broken()>"
ATTRIBUTES = [
    {"key": "category", "fixedValues": ["Shirts", "Food"]},
    {"key": "box", "type": "object", "attributes": [{"key": "colour"}]},
    {
        "key": "variants",
        "type": "list",
        "when": {"category": "Shirts"},
        "attributes": [{"key": "size"}, {"key": "ean", "check": "gtin"}],
    },
]


def test_a_pdf_is_extracted_into_a_table_of_variants(page, project, provider):
    variants = [{"size": "XS", "ean": "4006381333931"}, {"size": "XL", "ean": "123"}]
    answer = {"category": "Shirts", "box": {"colour": MARKUP}, "variants": variants}
    provider.answer = lambda call: answer
    project.configure(provider, ATTRIBUTES)
    (project.folder / "tee.pdf").write_bytes(pdf("A shirt in XS (4006381333931) and in XL (123)."))
    page.goto(Served(project).link)
    page.get_by_role("navigation").get_by_role("link", name="Workbench").click()
    page.get_by_label("Sample file").set_input_files(project.folder / "tee.pdf")
    expect(page.locator("#rows .source")).to_contain_text("A shirt in XS")
    page.get_by_role("button", name="Extract attributes").click()

    items = page.get_by_role("region", name="variants").get_by_role("row")
    expect(items).to_have_text(["sizeean", "XS4006381333931", "XL\N{EN DASH}fails its checkset aside: 123"])
    items.locator(".value", has_text="XL").hover()
    expect(page.locator("#rows mark")).to_have_text("XL")
    expect(page.locator("#rows .doubtful")).to_have_text([MARKUP])
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text("utf-8-sig").startswith("category,box.colour,variants\n")

    page.get_by_role("navigation").get_by_role("link", name="Overview").click()
    expect(page.locator("#dqi-by").get_by_role("cell")).to_have_text(["Shirts", "1", "93.8"])


def test_a_row_with_objects_and_a_list_from_a_file_is_corrected(page, project, provider):
    (project.folder / "brands.txt").write_text("Acme\nApex")
    more = [{"key": "brand", "fixedValues": {"file": "brands.txt"}}, {"key": "flavour", "when": {"category": "Food"}}]
    provider.answer = lambda _: {"category": "Shirts", "brand": "Acme", "variants": [{"size": "XS", "ean": "123"}]}
    project.configure(provider, ATTRIBUTES + more)
    page.goto(Served(project).link)
    page.get_by_role("navigation").get_by_role("link", name="Workbench").click()
    page.get_by_label("Sample file").set_input_files(project.write_records([{"text": "A shirt in XS"}]))
    expect(page.locator("#rows .source")).to_contain_text("A shirt in XS")
    page.get_by_role("button", name="Extract attributes").click()
    page.get_by_role("button", name="Correct this row").click()

    dialog = page.get_by_role("dialog")
    ean, save = dialog.get_by_role("textbox", name="variants[0].ean"), dialog.get_by_role("button", name="Save")
    ean.fill("1234")
    expect(dialog.get_by_label("flavour")).to_have_count(0)
    save.click()
    expect(dialog).to_contain_text("ean must be a valid GTIN")
    ean.fill("")
    dialog.get_by_role("combobox", name="brand").fill("ape")
    dialog.get_by_role("option", name="Apex").click()
    dialog.get_by_label("Also keep it as an example").check()
    save.click()
    expect(page.locator("#toasts")).to_contain_text("examples.jsonl")
    saved = json.loads((project.folder / "examples.jsonl").read_text())["result"]
    assert saved == {"category": "Shirts", "box": None, "variants": [{"size": "XS", "ean": None}], "brand": "Apex"}
