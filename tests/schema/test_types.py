import sys

from streamproc.schema.types import squeeze


def test_squeezing_drops_every_kind_of_white_space_and_nothing_else():
    spaces = [character for character in map(chr, range(sys.maxunicode)) if character.isspace()]
    assert {squeeze(f"Stra\xdfe {space}1") for space in spaces} == {"strasse1"}
    assert squeeze("A\N{ZERO WIDTH SPACE} b\0") == "a\N{ZERO WIDTH SPACE}b\0"
