"""Other projects' extractors. All but trafilatura only choose blocks, which `rendering` writes."""

import functools

from lxml import etree

from .page import Page
from .parsing import parse

_MOST_INDICES = 2000


def trafilatura_text(page: Page, *, markdown: bool, precision: bool) -> str:
    import trafilatura

    root = parse(page.outline.html(marked=False).encode())
    if markdown:
        # It would mark emphasis, which no other extractor does, and its memory for that grows quadratically.
        for element in root.iter("kbd", "samp", "tt"):
            element.tag = "code"
        etree.strip_tags(root, "b", "strong", "i", "em", "u", "var")
        if sum(1 for _ in root.iter("sub", "sup")) > _MOST_INDICES:
            etree.strip_tags(root, "sub", "sup")
    text = trafilatura.extract(
        root,
        output_format="markdown" if markdown else "txt",
        favor_precision=precision,
        include_comments=not precision,
        deduplicate=False,  # it would remember earlier pages
    )
    return text or ""


def resiliparse_choice(page: Page) -> list[bool]:
    from resiliparse.extract.html2text import extract_plain_text

    return page.marked_in(
        extract_plain_text(page.marked_html, main_content=True, alt_texts=False, preserve_formatting=False)
    )


def readability_choice(page: Page) -> list[bool]:
    from readability import Document

    root = parse(page.marked_html.encode())
    etree.strip_elements(root, "nav", "footer", with_tail=False)  # version 0.8 takes them for content
    return page.marked_in(Document(root).summary())


def justext_choice(page: Page) -> list[bool]:
    import justext

    # It copies its list on every call, so it gets only the words that occur.
    words = (word for block in page.blocks for word in block.text.lower().split())
    paragraphs = justext.justext(page.marked_html, _stop_words().intersection(words))
    return page.marked_in("".join(each.text for each in paragraphs if not each.is_boilerplate))


@functools.cache
def _stop_words() -> frozenset[str]:
    """jusText's stop words in every language, since a page's own is found only after extraction."""
    import justext

    return frozenset(
        word.lower() for language in justext.get_stoplists() for word in justext.get_stoplist(language)
    )
