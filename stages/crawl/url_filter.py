import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from shardrun.api import (
    Count,
    Doc,
    Field,
    File,
    Finding,
    Label,
    Resources,
    Rule,
    Step,
    UsageError,
    host_and_parents,
    linear,
    option,
    require,
    split_url,
    url_of,
)
from shardrun.api.fetch import download

from ..text.list_files import read_words
from .site_lists import SiteList, files_of, page_keys

UT1, FINEWEB = "ut1", "fineweb"
UT1_URL = "https://dsi.ut-capitole.fr/blacklists/download/{category}.tar.gz"
WORDS_URL = (
    "https://raw.githubusercontent.com/huggingface/datatrove/v0.10.0/src/datatrove/assets/{option}.txt"
)

_DEFAULT_CATEGORIES = {UT1: ("adult",), FINEWEB: ("adult", "agressif")}
FINEWEB_WORDS = {  # the SHA-256 of each option's list
    "banned_words": "7aae5109ccc4d8357167168fa3a91331fa2fafd8eb8cc9c38cc9147c2610fab0",
    "soft_banned_words": "e5043030accca33b0e368a693997576beea4c58279da641bff40b4e02281b063",
    "banned_subwords": "4770445cd8d2b16495efde88bc4efc3a520bdc0f3137d14d85cd3d89b194a232",
}
_REMEDY = "with --set url_filter.lists=PATH, or leave the stage out with --skip url_filter."
_WORD = re.compile(r"[^\W_]+")


class url_filter(Step):
    """Drop documents by their URL: listed domains and pages, and banned words in the address.

    A document without a URL passes, and is counted. docs/lists.md describes the lists.
    """

    lists: tuple[File, ...] = option(
        (),
        "Files of domains and URLs, or folders or archives in UT1's layout. "
        "'ut1' downloads UT1's, and 'fineweb' those that FineWeb used, with its lists of words.",
    )
    categories: tuple[str, ...] = option(
        (), "Which of UT1's categories to block. For 'ut1': adult. For 'fineweb': adult and agressif."
    )
    banned_words: tuple[File, ...] = option((), "Files of words, any of which drops a URL.")
    soft_banned_words: tuple[File, ...] = option((), "Files of words that drop a URL only together.")
    banned_subwords: tuple[File, ...] = option((), "Files of strings that drop a URL even inside a word.")
    max_soft_words: Count | None = 1
    url_key: Field | None = option(None, "The URL's field. By default url, metadata.url and the like.")

    accepts_markup = True
    reads_text = False
    rules = (
        Rule("domain", "The registered domain is on a block list.", "domain_is_listed"),
        Rule("subdomain", "The host, or a subdomain above it, is on a block list.", "subdomain_is_listed"),
        Rule("url", "The page, or a section that holds it, is on a block list.", "url_is_listed"),
        Rule("hard_blacklisted", "The URL holds a banned word.", "has_banned_word"),
        Rule(
            "soft_blacklisted",
            "The URL holds several suspect words.",
            "soft_words",
            max="max_soft_words",
            scale=linear(0, 10, 10),
        ),
        Rule("blacklisted_subword", "The URL's letters and digits spell a banned string.", "has_subword"),
    )
    labels = (Label("url", "Whether the document has a URL. One without passes unchecked."),)

    def validate(self) -> None:
        if not (self.lists or self.banned_words or self.soft_banned_words or self.banned_subwords):
            raise UsageError(f"url_filter has no lists. Give a file, a folder or ut1 {_REMEDY}")
        for category in self._downloaded_categories():
            if not re.fullmatch(r"[\w-]+", category, re.ASCII):
                raise UsageError(f"{category!r} is not a category of UT1's. Name one such as adult.")

    def prepare(self) -> Iterable[Path]:
        self.ready()  # builds the index that workers map
        sites = (file for path in self._site_lists() for file in files_of(path))
        return [*sites, *(path for option in FINEWEB_WORDS for path in self._word_lists(option))]

    def _word_lists(self, option: str) -> list[Path]:
        names = getattr(self, option)
        if FINEWEB in self.lists and not names:
            remedy = f"Download it elsewhere and give its path with --set url_filter.{option}=PATH."
            return [download(WORDS_URL.format(option=option), FINEWEB_WORDS[option], remedy)]
        return [Path(name).expanduser() for name in names]

    def _downloaded_categories(self) -> list[str]:
        defaults = [category for name in self.lists for category in _DEFAULT_CATEGORIES.get(name, ())]
        return list(dict.fromkeys(self.categories or defaults)) if defaults else []

    def _site_lists(self) -> list[Path]:
        paths = [Path(name).expanduser() for name in self.lists if name not in _DEFAULT_CATEGORIES]
        remedy = f"Download it elsewhere and give its path {_REMEDY}"
        urls = [UT1_URL.format(category=category) for category in self._downloaded_categories()]
        return paths + [download(url, None, remedy) for url in urls]  # they change daily, so have no checksum

    def load(self, resources: Resources) -> None:
        # The list of public suffixes is the one inside the library: it is never refreshed.
        self._split_host = require("tldextract", "crawl").TLDExtract(cache_dir=None, suffix_list_urls=())
        self._subwords = require("ahocorasick", "crawl").Automaton()
        self._sites = SiteList(self._site_lists(), self.categories)
        self._banned = _words_in(self._word_lists("banned_words"))
        self._soft = _words_in(self._word_lists("soft_banned_words"))
        for subword in _words_in(self._word_lists("banned_subwords")):
            self._subwords.add_word(subword, subword)
        self._subwords.make_automaton()
        self._unlisted = Finding({rule.measure: 0 for rule in self.rules}, labels={"url": "found"})

    def measure(self, doc: Doc) -> Finding:
        url = url_of(doc, self.url_key)
        if url is None:
            return Finding({rule.measure: None for rule in self.rules}, labels={"url": "missing"})
        host, rest = split_url(url)
        listed = self._sites.among(host_and_parents(host))
        domain = self._registered_domain(host) if listed else ""
        listed = [name for name in listed if len(name) >= len(domain)]  # never a public suffix
        has_page = bool(self._sites.among(page_keys(host, rest)))
        words = _WORD.findall(unquote(url).lower())
        banned, soft = self._banned.intersection(words), self._soft.intersection(words)
        subword = next(self._subwords.iter("".join(words)), None) if self._subwords else None
        if not (listed or has_page or banned or soft or subword):
            return self._unlisted
        matched = [*listed, *sorted(banned), *sorted(soft), *(subword[1:] if subword else ())]
        return Finding(
            {
                "domain_is_listed": domain in listed,
                "subdomain_is_listed": any(name != domain for name in listed),
                "url_is_listed": has_page,
                "has_banned_word": bool(banned),
                "soft_words": len(soft),
                "has_subword": subword is not None,
            },
            labels={"url": "found"},
            detail={"listed": matched} if matched else None,
        )

    def _registered_domain(self, host: str) -> str:
        if host.rpartition(".")[2].isdigit():
            return host
        # Under a top-level domain that the library doesn't know, the last label is the suffix.
        suffix = self._split_host(host).suffix
        return ".".join(host.split(".")[-suffix.count(".") - 2 :])


def _words_in(paths: Iterable[Path]) -> set[str]:
    """The lists' entries, as their letters and digits in lower case."""
    entries = (entry for path in paths for entry in read_words(path))
    return {"".join(_WORD.findall(entry.lower())) for entry in entries} - {""}
