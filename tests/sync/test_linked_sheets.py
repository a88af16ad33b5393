import pytest

from tests.support.careers import CareersSite
from tests.support.responses import raw

BODY = '<p>REF-a pays <span class="x1">€39</span> <span class="x2">€29</span><p class="x3">Filled'
AS_SHOWN = "REF-a pays ~~€39~~ €29"
AS_WRITTEN = "REF-a pays €39 €29 Filled"
RULES = ".x1 {text-decoration: line-through} .x3 {display: none}"
LINK = '<link rel="stylesheet" href="/css/site.css">'


def css(text):
    return raw(200, text, {"content-type": "text/css"})


def was_read_as(text, provider):
    """Tell whether the model got this text, and nothing after it."""
    [call] = [call for call in provider.calls if call.ref == "REF-a"]
    return f'"{text}"' in call.contents("user")[0].replace("\\n", " ")


@pytest.mark.parametrize(
    ("head", "sheet", "seen"),
    [
        (LINK, RULES, AS_SHOWN),
        (LINK, '@import url("more.css"); @import "site.css";', AS_SHOWN),
        (LINK, "@import url(more.css) screen;", AS_SHOWN),
        (LINK, '/* @import "more.css"; */ @import "more.css" print;', AS_WRITTEN),
        ('<style>@import "/css/more.css";</style>', "", AS_SHOWN),
        ('<base href="/css/"><link rel="stylesheet" href="more.css">', "", AS_SHOWN),
        ('<link rel="stylesheet" href="/css/more.css" media="print">', "", AS_WRITTEN),
        (LINK, "span {text-decoration: line-through} .x2 {text-decoration: none} .x3 {visibility: hidden}", AS_SHOWN),
        (LINK, "p {display: none} body p {display: flex} .x3:not(.animated) {visibility: hidden}", AS_WRITTEN),
        (LINK + "<style>.x3 {display: block} .x1 {text-decoration: none}</style>", RULES, AS_WRITTEN),
    ],
)
async def test_a_linked_sheet_hides_and_strikes_text(mirror, site, provider, head, sheet, seen):
    site.overrides = {"/jobs/a": raw(200, head + BODY), "/css/site.css": css(sheet), "/css/more.css": css(RULES)}
    mirror.configure()
    summary = await mirror.run()
    assert (summary.failed, summary.warnings) == (0, [])
    assert was_read_as(seen, provider)


async def test_a_sheet_is_fetched_once_and_neither_a_new_layout_nor_an_outage_changes_a_row(mirror, site, provider):
    site.texts = {job: f"{LINK}REF-{job} <del>€39</del> <b>€29</b>" for job in site.jobs}
    site.overrides["/css/site.css"] = css(RULES)
    mirror.configure()
    await mirror.run()
    assert len(site.asked_for("/css/site.css")) == 1

    site.overrides["/css/site.css"] = css("b {display: block} del {text-decoration: none}")
    assert (await mirror.run()).unchanged == 5

    site.overrides["/css/site.css"] = raw(502, "")
    summary = await mirror.run()
    assert (summary.failed, mirror.inactive, len(provider.calls)) == (5, "", 5)
    assert (
        summary.failures[0].error == f"needs the style sheet {site.origin}/css/site.css, which answered with status 502"
    )


async def test_a_sheet_on_another_host_is_fetched_only_if_that_is_allowed(mirror, site, provider):
    with CareersSite() as other:
        other.overrides["/site.css"] = css(RULES)
        site.overrides["/jobs/a"] = raw(200, f'<link rel="stylesheet" href="{other.origin}/site.css">{BODY}')
        mirror.configure()
        [warning] = (await mirror.run()).warnings
        assert (other.visits, "which is not in sync.allowed_hosts" in warning) == ([], True)

        provider.calls.clear()
        mirror.configure({"allowed_hosts": [other.origin.removeprefix("http://")]})
        assert (await mirror.run()).warnings == []
        assert was_read_as(AS_SHOWN, provider)
