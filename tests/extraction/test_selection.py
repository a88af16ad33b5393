"""Paths, `keep_source` and images."""

import pytest

from streamproc import RecordError
from streamproc.extraction.images import images_in, sendable, size_on_disk
from streamproc.extraction.paths import picked

A, B = "https://shop.example/w_10,h_20/a.jpg", "https://shop.example/b.jpg"
RECORD = {"SKU": "007", "Details": {"text": "REF-1", "cost": 4}, "offers": [{"cost": 1}, {"price": 2}], "a.b": 1}


@pytest.mark.parametrize(
    ("paths", "visible"),
    [
        (["details.TEXT"], {"Details": {"text": "REF-1"}}),
        (["details.text", "details"], {"Details": RECORD["Details"]}),
        (["offers.price", "a.b"], {"offers": [{}, {"price": 2}], "a.b": 1}),
        (["sku.more", "offers.none", "details.none"], {}),
    ],
)
def test_a_path_picks_only_what_it_names(paths, visible):
    assert picked(RECORD, paths) == visible


async def test_kept_fields_are_copied_as_they_are_and_not_sent(extract, provider):
    kept = ["sku", "details.cost", "offers.price", "absent"]
    (result,) = await extract(RECORD, source_attributes=["details.text"], keep_source=kept)
    assert result.values == {"ref": "REF-1", "sku": "007", "cost": 4, "price": [None, 2], "absent": None}
    assert result.evidence["ref"]["field"] == "Details.text"
    assert provider.calls[0].text.endswith('{"Details":{"text":"REF-1"}}')


@pytest.mark.parametrize("value", [[A, None, B, A], f"{A}, {B}", f"{A}|{B}", f" {A}\n{B}", f'["{A}", "{B}"]'])
def test_several_images_may_stand_in_one_cell(value):
    assert images_in({"photos": value, "other": ""}, ["photos", "other", "absent"]) == (A, B)


async def test_images_go_as_images_and_what_the_text_lacks_is_unchecked(extract, provider):
    attributes = [{"key": "ref"}, {"key": "colour", "evidence": "required"}]
    provider.answer = lambda call: {"ref": call.ref, "colour": "red"}
    records = {"text": "REF-1", "media": [{"url": A, "alt": "side"}]}, {"text": "REF-2"}
    with_image, without = await extract(*records, attributes=attributes, images=["media.url"])
    (call,) = (call for call in provider.calls if call.ref == "REF-1")
    assert [part["image_url"]["url"] for part in call.body["messages"][-1]["content"] if "image_url" in part] == [A]
    assert call.text.endswith('"media":[{"alt":"side"}]}')
    assert (with_image.values["colour"], with_image.evidence["colour"]) == ("red", {"kind": "unchecked"})
    assert without.values["colour"] is None


@pytest.mark.parametrize("value", ["a.jpg", "http://shop.example/a.jpg", "data:text/plain,a", {"url": A}, 7])
async def test_anything_else_fails_the_record_before_a_call(extract, provider, value):
    with pytest.raises(RecordError, match="invalid_image"):
        await extract({"photo": value}, images=["photo"])
    assert not provider.calls


async def test_only_a_path_is_read_for_a_caller_that_reads_files(tmp_path):
    (tmp_path / "a.gif").write_bytes(b"GIF89a")
    assert await size_on_disk([A, "a.gif"], tmp_path) == 6
    assert await sendable([A, "a.gif"], tmp_path) == (A, "data:image/gif;base64,R0lGODlh")
