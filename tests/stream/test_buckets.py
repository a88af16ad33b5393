import json
from collections import Counter

from streamproc.jsontext import to_text
from streamproc.quality.counts import Counts
from streamproc.stream.buckets import Bucket, BucketKey, counts_since, finished_in
from streamproc.stream.offsets import Spans

# As released workers wrote it. Every later release must read it.
STORED_KEY = '[["f00d",2,"abc"],[900.0,914.9]]'
STORED_VALUE = (
    '{"version":1,"counts":{"records":3,"attributes":{"colour":{"filled":2,"valueList":1}}},"finished":[[0,2],[5,6]]}'
)


def row(fingerprint="f", partition=0, lineage="a", end=100, records=1, finished=((0, 1),)):
    return BucketKey(fingerprint, partition, lineage, end - 15, end), Bucket(Counts(records), Spans(finished))


def test_format_1_is_read_and_written_unchanged():
    key, bucket = BucketKey.from_stored(json.loads(STORED_KEY)), Bucket.from_stored(json.loads(STORED_VALUE))
    assert key == BucketKey("f00d", 2, "abc", 900, 914.9)
    assert bucket.counts == Counts(3, Counter({("colour", "filled"): 2, ("colour", "valueList"): 1}))
    assert (to_text(key.to_stored()), to_text(bucket.to_stored())) == (STORED_KEY, STORED_VALUE)


def test_the_window_sums_recent_rows_of_one_fingerprint():
    rows = [row(records=1), row(partition=1, records=2), row(end=50, records=4), row("other", records=8)]
    assert counts_since(rows, "f", since=50).records == 3


def test_finished_offsets_hold_across_fingerprints_but_not_across_lineages():
    rows = [row(finished=[(0, 3)]), row("other", finished=[(5, 6)]), row(lineage="b", finished=[(0, 9)])]
    assert list(finished_in([*rows, row(partition=1, finished=[(0, 9)])], 0, "a")) == [(0, 3), (5, 6)]


def test_an_older_version_of_a_row_never_replaces_a_newer_one():
    (_, older), (_, newer) = row(finished=[(0, 3)]), row(finished=[(0, 3), (5, 6)])
    assert newer.supersedes(older)
    assert not older.supersedes(newer)
