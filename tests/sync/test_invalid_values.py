ATTRIBUTES = [{"key": "ref", "pattern": "REF-[b-z]"}]


async def test_only_a_row_with_an_invalid_value_follows_a_change_of_on_invalid(mirror, provider):
    """`keep` was the default, so this is also what an upgrade does to stored rows."""
    mirror.configure(attributes=ATTRIBUTES, extraction={"on_invalid": "keep"})
    await mirror.run()
    assert mirror.rows["a"].data == {"ref": "REF-a"}
    paid = len(provider.calls)

    mirror.configure(attributes=ATTRIBUTES)
    assert (await mirror.run()).updated == 1
    assert (mirror.rows["a"].data, mirror.rows["a"].meta["set_aside"]) == ({"ref": None}, {"ref": "REF-a"})
    assert (await mirror.run()).updated == 0

    mirror.configure(attributes=ATTRIBUTES, extraction={"on_invalid": "keep"})
    assert ((await mirror.run()).updated, mirror.rows["a"].data) == (1, {"ref": "REF-a"})
    assert len(provider.calls) == paid
