"""What authors call the parts of a page, in tags, classes, ids and roles.

Names are matched in lower case. Capitals, digits and punctuation part a name into words. In a pattern,
`<` and `>` match the ends of a word, `^` and `$` the ends of a whole name, and `-` may be absent.
"""

import itertools
from collections import deque

# Evidence for `auto`, which must be fitted again after a change here.
HINTS = {
    "navigation": "<nav menu toolbar topbar dropdown",
    "footer": "footer contentinfo copyright colophon <foot>",
    "header": "header masthead banner",
    "sidebar": "aside side-bar complementary <rail> <side> secondary",
    "widget": "widget module",
    "main": "<main>",
    "article": "<article> <story> <entry> hentry",
    "body": " ".join(
        f"{owner}-{part}"
        for owner in ("article", "entry", "post", "story", "blog", "page", "main", "doc", "docs", "news")
        for part in ("body", "content", "text")
    )
    + " prose rich-text markdown body-text wysiwyg",
    "content": "content",
    "comments": "comment kommentar reply replies discuss disqus respond",
    "thread": "<post> message answer thread topic cooked usertext postbody forum",
    "related": "related recommend similar popular trending upsell cross-sell also more recent latest <hot> "
    "<next> <prev outbrain taboola",
    "sharing": "share sharing social follow",
    "legal": "cookie consent gdpr onetrust privacy legal disclaim disclosure",
    "dialog": "modal dialog popup overlay drawer tooltip popover flyout offcanvas",
    "promotion": "newsletter subscri sign-up log-in <cta> promo advert <ad> <ads> sponsor paywall donat",
    "index": "breadcrumb pagina pager <toc> table-of-contents <tag> <tags> categor",
    "author": "author byline <bio> user avatar profile poster <member",
    "date": "<meta <date <time publish posted",
    "signature": "signature <sig> <sign>",
    "review": "review rating testimonial",
    "product": "product <pdp> price",
    "description": "descri detail overview feature spec summary intro excerpt <lead> abstract",
    "card": "card tile teaser <item> result listing",
    "search": "filter facet <sort refine search cart",
    "panel": "faq accordion collaps <tab> <tabs> tabpanel question",
    "carousel": "carousel slide swiper slick gallery",
    "title": "hero title headline",
    "caption": "caption figure credit",
    "hidden": "sr-only screen-reader hidden <hide> <d-none mobile skip no-print",
    "button": "button <btn",
    "form": "<form> label fieldset",
    "noscript": "noscript",
    "quote": "quote",
    "table": "<table> <td> <th>",
}

# The roles that decide how an element is read.
READING_ROLES = {
    "post": "<post> <postbit <postcontainer <message> <comment> <answer> <reply> <comtr> <floor>",
    "opens": "tabpanel tab-pane tabs-panel tab-content accordion <collapse> collapsible <faq spoiler "
    "toggle-content",
    "fades_in": "animat reveal elementor-invisible <wow>",
    "for_screen_readers": "<sr-only> screen-reader-text screen-reader-only visually-hidden",
    "tool": "headerlink hash-link mw-editsection copy-button copy-btn copy-code code-toolbar-item",
    "tooltip": "^ttc$ tooltip-text tooltip-content twoslash-popup",
    "maybe_tooltip": "^tooltip$ ^popover$ ^toolbar$",
    "code_box": "^code$ ^code-block code-box code-snippet code-sample source-code ^w-code$ ^block-code$ "
    "^hljs$ programlisting prettyprint geshi preformatted",
    "maybe_code_box": "^highlight$ ^fragment$",
    "editor": "^syntaxhighlighter$ ^crayon-pre$ syntax-highlighter-pre$ ^code-mirror-code$ ^cm-content$ "
    "^view-lines$ ^ace-text-layer$ ^dp-highlighter$ ^enlighter$ ^react-code-lines$",
    "code_cell": "<blob-code> hljs-ln-code ^code-line$ ^line-content$",
    "code_line": "^line$ code-line$ token-line ^cm-line$ ^ec-line$ ^view-line$ ^ace-line$ ^crayon-line$",
    "gutter": "line-no line-num gutter <ln> <lnt> blob-num <nums> <gl> code-num ln-num "
    "line-count select-none pre-numbering",
    "formula": "^katex$ math-jax mwe-math-element ^ql-formula$",
    "formula_image": "latex <tex> <math equation formula",
    "superscript": "^sup$ ^superscript$",
    "subscript": "^subscript$",
    "struck": "^line-through$ ^strike$ ^strike-through$ ^text-decoration-line-through$",
    "tick": "<check <tick> <yes>",
    "cross": "<times> <xmark> <cross> <close> <no>",
}

ROLES = [*HINTS, *READING_ROLES]
WORD_BREAK, NAME_BREAK, SYMBOLS = 26, 27, 32

_SPELLINGS = {
    "<": ([WORD_BREAK], [NAME_BREAK]),
    ">": ([WORD_BREAK], [NAME_BREAK]),
    "^": ([NAME_BREAK],),
    "$": ([NAME_BREAK],),
    "-": ([WORD_BREAK], []),
}


def mask(*roles: str) -> int:
    return sum(1 << ROLES.index(role) for role in roles)


def automaton() -> tuple[list[list[int]], list[int]]:
    """An Aho-Corasick automaton of all patterns: each state's next states, and the roles found there."""
    moves, found = [[0] * SYMBOLS], [0]
    for role, patterns in (HINTS | READING_ROLES).items():
        for pattern in patterns.split():
            choices = (_SPELLINGS.get(letter, ([ord(letter) - ord("a")],)) for letter in pattern)
            for spelling in itertools.product(*choices):
                state = 0
                for symbol in itertools.chain(*spelling):
                    if not moves[state][symbol]:
                        moves[state][symbol] = len(moves)
                        moves.append([0] * SYMBOLS)
                        found.append(0)
                    state = moves[state][symbol]
                found[state] |= mask(role)
    pending = deque((state, 0) for state in moves[0] if state)
    while pending:
        state, suffix = pending.popleft()
        found[state] |= found[suffix]
        pairs = list(zip(moves[state], moves[suffix], strict=True))
        pending.extend(pair for pair in pairs if pair[0])
        moves[state] = [own or inherited for own, inherited in pairs]
    return moves, found
