import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamproc.config.template_grammar import TemplateError
from streamproc.extraction.templates import Template

RECORD = {
    "a": "A",
    "zero": 0,
    "no": False,
    "none": {},
    "tags": ["x", "y"],
    "offers": [{"price": 1.5, "items": "i"}, {"price": None}],
    "size": {"w": 1, "keys": 2},
    "net weight": "3 kg",
    "get": "G",
    "Mixed": "upper",
    "mixed": "lower",
}


def render(template, record=RECORD):
    return Template(template).render({"record": record, "sourceRecord": "S", "targetFormat": "T"})


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ targetFormat }} {{{sourceRecord}}} {{record.[net weight]}}", "T S 3 kg"),
        ("{{record.zero}} {{record.no}} {{record.tags}} [{{record.gone.deeper}}]", '0 false ["x","y"] []'),
        ("{{record.get}}[{{record.items}}{{record.keys}}{{record.length}}{{record.a.upper}}{{record._value}}]", "G[]"),
        ("{{record.tags.length}} {{record.tags.[1]}} [{{record.tags.[2]}}]", "2 y []"),
        ("{{record.A}} {{record.Mixed}} {{record.mixed}}", "A upper lower"),
        ('{"a": {{record.a}}} ~}} }}', '{"a": A} ~}} }}'),
        (r"\{{record.a}} \\{{record.a}} C:\new\ ", r"{{record.a}} \A C:\new\ "),
        ("a{{! x } y }}b{{!-- {{x}} --}}c", "abc"),
        ("{{#if record.zero}}1{{else}}0{{/if}}{{#if record.none}}1{{/if}}{{#unless record.no}}2{{/unless}}", "012"),
        ("{{#each record.tags}}{{@index}}={{this}}{{#unless @last}}, {{/unless}}{{/each}}", "0=x, 1=y"),
        ("{{#each record.size}}{{@key}}={{this}};{{/each}}", "w=1;keys=2;"),
        ("{{#each record.offers}}<{{price}}{{this.items}}{{@root.record.a}}>{{/each}}", "<1.5iA><A>"),
        ("{{#each record.gone}}x{{else}}none{{/each}}{{#each record.a}}x{{/each}}", "none"),
        ("{{#each record.tags}}\n- {{this}}\n{{/each}}", "- x\n- y\n"),
        ("a\r\n  {{#if record.no}} \r\nb\r\n {{else}}\r\nc\r\n{{/if}}\r\nd", "a\r\nc\r\nd"),
        ("a\n{{#if record.a}} {{/if}}\nb", "a\n \nb"),
        ("{{#if\nrecord.a}}{{/if}}", ""),
    ],
)
def test_templates_render_as_the_manual_says(template, expected):
    assert render(template) == expected


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("x {{a", "line 1, column 3: this {{ is not closed"),
        ("{{!-- open }}", "line 1, column 1: this {{ is not closed"),
        ("\n {{#if record.a}}", "line 2, column 2: this block is never closed. Add {{/if}}"),
        ("{{#if record.a}}{{/each}}", "column 17: {{/each}} does not close"),
        ("{{#if record.a}}{{else if record.b}}{{/if}}", "{{else if}} is not supported"),
        ("{{sourceRecrod}}", "Did you mean sourceRecord?"),
        ("{{title}}", "Did you mean record.title?"),
        ("{{sourceRecord.a}}", "Use record.a"),
        ("{{record.__class__}}", "two underscores"),
        ("{{record.this}}", "cannot be looked up"),
        ("{{#with record}}{{/with}}", "#with is not supported"),
        ("{{> partial}}", "is not a variable"),
        ("{{~record.a}}", "~ is not supported"),
    ],
)
def test_what_pybars_would_get_wrong_is_refused(template, message):
    with pytest.raises(TemplateError, match=re.escape(message)):
        Template(template)


awkward = st.lists(st.sampled_from(["{{", "}}", "~", "\\", "\n", " ", '<&">', "{{record.a}}"]) | st.text()).map("".join)


@given(awkward)
def test_record_text_is_inserted_verbatim(text):
    assert render("<{{record.a}}>{{#each record}}{{this}}{{/each}}", {"a": text}) == f"<{text}>{text}"


@settings(max_examples=30)
@given(awkward.map(lambda text: text.replace("{", "(")))
def test_text_around_a_tag_is_kept_verbatim(text):
    assert render(f"{text}.{{{{record.a}}}}{text}") == f"{text}.A{text}"


TEXTS = ["x", " ", "\n", "\r\n", "}", "~}}"]
BLOCK_TAGS = ["{{#if record.a}}", "{{#if record.no}}", "{{else}}", "{{/if}}", "{{! note }}"]


def as_handlebars(pieces):
    """Its rules for these pieces, a line at a time."""
    shown, output = [], ""
    for line in "".join(pieces).splitlines(keepends=True):
        for piece in [line.strip()] if line.strip() in BLOCK_TAGS else re.split(r"(\{\{.*?\}\})", line):
            if piece.startswith("{{#if"):
                shown.append(piece == "{{#if record.a}}")
            elif piece == "{{else}}":
                shown[-1] = not shown[-1]
            elif piece == "{{/if}}":
                shown.pop()
            elif all(shown):
                output += {"{{record.a}}": "A", "{{! note }}": ""}.get(piece, piece)
    return output


plain = st.lists(st.sampled_from([*TEXTS, "{{record.a}}", "{{! note }}"]), max_size=3)
nested = st.recursive(
    plain,
    lambda inner: st.builds(
        lambda before, tag, then, otherwise, after: [*before, tag, *then, "{{else}}", *otherwise, "{{/if}}", *after],
        *(plain, st.sampled_from(BLOCK_TAGS[:2]), inner, plain, plain),
    ),
    max_leaves=2,
)


@settings(max_examples=40)
@given(nested)
def test_blocks_and_their_white_space_render_as_in_handlebars(pieces):
    assert render("".join(pieces)) == as_handlebars(pieces)


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*TEXTS, *BLOCK_TAGS, "{{", "{", "\\", "{{record.", "a}}", "[", "]"]), max_size=6))
def test_any_template_is_refused_with_a_position_or_rendered_to_its_end(pieces):
    try:
        outcome = render("".join(pieces) + "END")
    except TemplateError as error:
        outcome = str(error)
    assert outcome.endswith("END") or re.match(r"line \d+, column \d+: ", outcome)
