import re
from collections.abc import Iterable
from pathlib import Path

from shardrun.api import (
    Count,
    Doc,
    File,
    Finding,
    Label,
    Resources,
    Rule,
    Share,
    Step,
    UsageError,
    linear,
    option,
    require,
    suggest,
)

from ..language.document_language import language_of, stated_language
from ..language.language_codes import parse_language, tags_in
from ..text.case import lowered
from ..text.char_kinds import in_word
from ..text.list_files import plain_name, read_words
from ..text.normal_forms import normalized
from ..text.scripts import is_unspaced
from ..text.splitting import GAP, Lexicon, Splitter
from ..text.translation import Translation
from .sample import draw

_ANY = "*"
_MATCHED_ANYWHERE = ("ja", "th", "zh")  # as in C4, even an entry in Latin letters


class c4_bad_words(Step):
    """Drop documents that hold a word or phrase from your list, in any case.

    Entries match as whole words, but as substrings in scripts without spaces. This drops much medical
    and legal text, so no built-in recipe uses it. docs/lists.md describes the lists.
    """

    lists: File = option(about="A list for all documents, or a folder with one for each language: en, de...")
    allow: tuple[str, ...] = option((), "Words and phrases that are fine, even if they hold a listed word.")
    keep_fraction: Share = option(0.0, "The share of documents with bad words to keep all the same.")
    seed: int = option(0, "For keep_fraction, which hashes it with the text.")
    max_bad_words: Count | None = 0
    language: str = option("en", "The language of documents that have no lang or language field; or auto.")

    version = 3
    rules = (
        Rule(
            "bad_words",
            "Text that holds a listed word.",
            "distinct_bad_words",
            max="max_bad_words",
            scale=linear(0, 20, 20),
        ),
    )
    labels = (Label("bad_word_check", "Whether a list was there for the document's language."),)

    def prepare(self) -> Iterable[Path]:
        self.ready()
        return self._files().values()

    def _files(self) -> dict[str, Path]:
        """The lists by language."""
        path = Path(self.lists).expanduser()
        if not path.is_dir():
            return {_ANY: path}
        named = {plain_name(file.name): file for file in sorted(path.iterdir()) if file.is_file()}
        files = {
            parse_language(tag).code: file for tag, file in named.items() if re.fullmatch("[a-z]{2,3}", tag)
        }
        for tag in (tag for tag in tags_in(self.language) if parse_language(tag).code not in files):
            raise UsageError(
                f"{path} has no list for the language {tag!r}. {suggest(tag, files)} "
                "Name each list by its language's code, and give yours with --language."
            )
        return files

    def load(self, resources: Resources) -> None:
        tags = tags_in(self.language)
        self._only = parse_language(tags[0]) if len(tags) == 1 else None
        self._matchers = {
            code: _Matcher(read_words(file), self.allow) for code, file in self._files().items()
        }

    def measure(self, doc: Doc) -> Finding:
        language = (stated_language(doc) or self._only or language_of(doc)).code
        matcher = self._matchers.get(language) or self._matchers.get(_ANY)
        if matcher is None:
            return Finding({"distinct_bad_words": None}, labels={"bad_word_check": "no list"})
        found = matcher.find(doc.text, whole_words=language not in _MATCHED_ANYWHERE)
        if found and self.keep_fraction and draw(doc.text, f"bad words {self.seed}") <= self.keep_fraction:
            return Finding({"distinct_bad_words": None}, labels={"bad_word_check": "kept by chance"})
        return Finding({"distinct_bad_words": len(found)}, labels={"bad_word_check": "checked"})


def _joins_words(char: str) -> bool:
    return (in_word(char) or char == "_") and not is_unspaced(char)


_spaced_words = Splitter(lambda char: (char, 0 if _joins_words(char) else GAP))
_spaced_words_only = Translation(lambda char: char if _joins_words(char) else " ")
_MOST_WITHOUT_CUE = 8  # entries such as an emoji, each of which takes a search of its own


class _Matcher:
    def __init__(self, banned: Iterable[str], allowed: Iterable[str]) -> None:
        self._automaton = require("ahocorasick", "crawl").Automaton()
        for entries, is_allowed in ((banned, False), (allowed, True)):
            for entry in filter(None, (_folded(" ".join(entry.split())) for entry in entries)):
                self._automaton.add_word(entry, (entry, is_allowed))
        self._automaton.make_automaton()
        # A match of whole words has its entry's longest word in it. Most texts have none, and need no search.
        cues = {
            entry: max(_spaced_words_only(entry).split(), key=len, default="") for entry in self._automaton
        }
        self._cues = Lexicon(dict.fromkeys(cues.values(), ()), columns=0)
        self._without_cue = [entry for entry, cue in cues.items() if not cue]

    def find(self, text: str, whole_words: bool) -> set[str]:
        text = _folded(text)
        if whole_words and len(self._without_cue) <= _MOST_WITHOUT_CUE:
            has_cue, _ = self._cues.weigh(_spaced_words(text))
            if not has_cue and not any(entry in text for entry in self._without_cue):
                return set()
        matches = []
        for last, (entry, is_allowed) in self._automaton.iter(text):
            start = last + 1 - len(entry)
            if not (whole_words and (_is_inside_word(text, start) or _is_inside_word(text, last + 1))):
                matches.append((start, -len(entry), entry, is_allowed))
        # In this order, an allowed phrase comes before every match that lies inside it.
        found, allowed_until = set(), 0
        for start, _, entry, is_allowed in sorted(matches):
            if is_allowed:
                allowed_until = max(allowed_until, start + len(entry))
            elif start + len(entry) > allowed_until:
                found.add(entry)
        return found


def _folded(text: str) -> str:
    return normalized("NFC", lowered(text))


def _is_inside_word(text: str, place: int) -> bool:
    """Whether the characters on both sides of this place belong to one word. Unspaced scripts never do."""
    pair = text[place - 1 : place + 1] if place else ""
    return len(pair) == 2 and all(map(_joins_words, pair))
