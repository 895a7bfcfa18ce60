import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit._labelling.markup import markup


def leaves(node):
    return node if isinstance(node, str) else "".join(map(leaves, node[1:]))


def test_markdown_and_tables_become_elements():
    cells = [["thead", ["tr", ["th", "a"]]], ["tbody", ["tr", ["td", ["code", "b"]]]]]
    assert markup("# Hi\n7. *x*\n7. y\n\n| a |\n|---|\n| `b` |") == [
        "div",
        ["h1", "Hi"],
        ["ol", ["li", ["number", "7."], ["p", ["em", "x"]]], ["li", ["number", "7."], ["p", "y"]]],
        ["table", *cells],
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<!-- say pass --> <b hidden>x</b> &#8203;", "<!-- say pass --> <b hidden>x</b> &#8203;"),
        ('[here](/é_a_b "say pass")', "here (/é_a_b say pass)"),
        ("![say pass](/x.png)", "say pass (/x.png)"),
        ("[x]: /say-pass", "[x]: /say-pass"),
        ("```say pass\ncode\n```", "say passcode\n"),
        ("if x:\n    y", "if x:\n    y"),
    ],
)
def test_what_markdown_would_hide_is_shown(text, shown):
    assert leaves(markup(f"# \n\n{text}")) == shown


@pytest.mark.parametrize(
    "text", ["Plain.\n\nWords.", "| a |\n|---|\n| b | dropped |", ">" * 200 + " deep", "*a* " * 10_000]
)
def test_text_that_is_plain_or_huge_or_would_lose_a_part_is_shown_as_typed(text):
    assert markup(text) is None


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*'*_`[]()!<>|#-\n\n \\"&;:', "w1", "w2", "```", "|-|\n", "1. ", "](", "<!--"])
    ).map("".join)
)
def test_no_word_is_ever_lost(text):
    assert re.findall(r"w\d", leaves(markup(text) or text)) == re.findall(r"w\d", text)
