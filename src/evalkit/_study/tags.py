"""The tags in a rationale."""

from unicodedata import normalize

import re2

from evalkit._readers.cells import encodable

# RE2 knows the combining marks, without which `re` would cut a word of Hindi or Thai in two.
_LETTER = r"[\pL\pM\pN_\x{200C}\x{200D}]"
# A web address, a file's or a Markdown link's fragment, a heading with no space, an HTML entity.
_NO_TAG = r"(?:://|www\.|\w\.\w+/|\w\.[a-z]{2,4}#|\]\()[^\s)]*|##+\S*|&#"
_TAG = re2.compile(rf"{_NO_TAG}|[#＃]({_LETTER}+(?:-{_LETTER}+)*)")


def tags_in(rationale: str) -> tuple[str, ...]:
    """Each word after a #, once, and with its letter case folded. A number, as in "order #12", is no word."""
    words = _TAG.findall(normalize("NFC", encodable(rationale).casefold()))
    return tuple(dict.fromkeys(word for word in words if word and any(map(str.isalpha, word))))
