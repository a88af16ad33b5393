"""Against a local server that follows the REST API of 2024-11-30."""

import asyncio
from urllib.parse import parse_qs, urlsplit

import pytest

from streamproc import ConfigError, ServiceError
from tests.support.local_site import LocalSite
from tests.support.pdfs import SCAN, pdf
from tests.support.responses import raw

KEY = "di-key-0123456789"
MODEL = "/documentintelligence/documentModels/prebuilt-layout"
PAGES = [
    '<!-- PageHeader="Price list" -->\n\n# Pumps 😀\n\nThey cost little.\n\n',
    '<!-- PageBreak -->\n\n<table>\n<caption>Prices</caption>\n<tr><th rowspan="2">Pump</th><th colspan="2">Price</th>'
    "</tr>\n<tr><td>net</td><td>gross</td></tr><tr><td>A|1 &amp; B</td><td>10</td><td>12</td></tr>\n</table>\n",
]
SCANNED = pdf(SCAN, SCAN)


class DocumentIntelligence(LocalSite):
    def __init__(self):
        super().__init__()
        self.statuses, self.analyses, self.expired = ["notStarted", "running"], 0, set()
        self.first_page = 1

    def answer(self, visit):
        path, query = urlsplit(visit.path).path, parse_qs(urlsplit(visit.path).query)
        soon = {"retry-after-ms": "20"}
        if visit.headers["Ocp-Apim-Subscription-Key"] != KEY:
            return raw(401, {"error": {"code": "401", "message": "Access denied due to invalid subscription key."}})
        if visit.method == "POST" and path == f"{MODEL}:analyze":
            assert visit.body.startswith(b"%PDF")
            assert (query["outputContentFormat"], query["stringIndexType"]) == (["markdown"], ["unicodeCodePoint"])
            self.analyses += 1
            self.first_page = int(query.get("pages", ["1"])[0].partition("-")[0])
            place = f"{self.origin}{MODEL}/analyzeResults/{self.analyses}?api-version=2024-11-30"
            return raw(202, b"", {"Operation-Location": place} | soon)
        if path.rpartition("/")[2] in self.expired:
            return raw(404, {"error": {"code": "NotFound", "message": "Resource not found."}})
        status = self.statuses.pop(0) if self.statuses else "succeeded"
        spans = [{"offset": len("".join(PAGES[:n])), "length": len(page)} for n, page in enumerate(PAGES)]
        pages = [{"pageNumber": n, "spans": [span]} for n, span in enumerate(spans, self.first_page)]
        outcome = {
            "succeeded": {"analyzeResult": {"content": "".join(PAGES), "pages": pages}},
            "failed": {"error": {"code": "InvalidContent", "message": "The file is corrupted."}},
        }
        return raw(200, {"status": status} | outcome.get(status, {}), soon)


@pytest.fixture
def azure(shelf, monkeypatch):
    monkeypatch.setenv("AZURE_DOCUMENT_INTELLIGENCE_KEY", KEY)
    with DocumentIntelligence() as server:
        shelf.configure(extractor="azure", azure={"endpoint": server.origin})
        yield server


async def test_it_polls_until_done_and_never_pays_for_a_copy(shelf, azure):
    document = await shelf.add(SCANNED)
    table = "| Pump | Price |  |\n|---|---|---|\n|  | net | gross |\n| A\\|1 & B | 10 | 12 |"
    assert [(chunk.text, chunk.pages) for chunk in shelf.review(document).chunks()] == [
        ("Price list", [1]),
        (f"# Pumps 😀\n\nThey cost little.\n\nPrices\n\n{table}", [1, 2]),
    ]
    assert [visit.method for visit in azure.visits] == ["POST", "GET", "GET", "GET"]
    assert (await shelf.add(SCANNED, "copy.pdf")).chunks == 2
    assert azure.analyses == 1


async def test_pages_that_azure_left_out_are_reported_and_are_all_that_is_asked_again(shelf, azure):
    document = await shelf.add(content := pdf(*[SCAN] * 4))
    assert document.warnings[1].startswith("Could not read pages 3-4: Azure did not analyse it")

    document = await shelf.add(content)
    asked = [parse_qs(urlsplit(visit.path).query).get("pages") for visit in azure.visits if visit.method == "POST"]
    assert (asked, document.warnings) == ([None, ["3-4"]], [])
    assert {page for chunk in shelf.review(document).chunks() for page in chunk.pages} == {1, 2, 3, 4}


@pytest.mark.parametrize(("expired", "analyses"), [(set(), 1), ({"1"}, 2)])
async def test_an_interrupted_analysis_is_taken_up_while_azure_has_it(shelf, azure, expired, analyses):
    azure.statuses = ["running"] * 10_000
    adding = asyncio.create_task(shelf.add(SCANNED))
    while len(azure.visits) < 3:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    adding.cancel()
    await asyncio.wait([adding])
    azure.statuses, azure.expired = [], expired
    await shelf.work()
    assert ([one.stage for one in shelf.catalog.all()], azure.analyses) == (["finished"], analyses)


async def test_faults_of_the_file_and_of_the_key_are_told_apart(shelf, azure, monkeypatch):
    assert "encrypted" in (await shelf.add(pdf("Secret.", password="word"))).error
    assert azure.visits == []
    azure.statuses = ["failed"]
    assert "could not read the file: (InvalidContent) The file is corrupted" in (await shelf.add(SCANNED)).error
    monkeypatch.setenv("AZURE_DOCUMENT_INTELLIGENCE_KEY", "a-wrong-key")
    with pytest.raises(ServiceError, match="invalid subscription key"):
        await shelf.add(SCANNED)


@pytest.mark.parametrize(
    ("scheme", "error", "says"),
    [("http", ServiceError, "proxy wants a login"), ("socks5", ConfigError, "socks5:// proxy, which .* cannot use")],
)
async def test_a_fault_of_the_proxy_is_named(shelf, azure, proxy, set_proxy, scheme, error, says):
    set_proxy(f"{scheme}://{proxy.address}")
    with pytest.raises(error, match=says):
        await shelf.add(SCANNED)
    assert (azure.visits, bool(proxy.protocols)) == ([], scheme == "http")


async def test_an_error_page_is_not_blamed_on_the_file(shelf, azure):
    azure.answer = lambda visit: raw(403, "<html>Blocked</html>")
    with pytest.raises(ServiceError, match="error page"):
        await shelf.add(SCANNED)
