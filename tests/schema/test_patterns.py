from streamproc.schema.patterns import matcher


def test_the_whole_value_must_match():
    assert list(map(matcher("a|ab"), ["ab", "abc", "xab", "ab\n"])) == [True, False, False, False]


def test_a_pattern_that_would_backtrack_for_ever_does_not_match():
    assert not matcher("(a|aa)+")("a" * 200 + "!")
