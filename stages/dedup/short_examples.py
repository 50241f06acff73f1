"""Examples that a run of words would miss: a short question, whose answers may be lettered or labelled.

Such an example is cut into sentences. A document contains it if it has the whole question, and near it enough
of the other sentences to make `min_words` words. Anything may stand between them.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

import msgspec

from .evaluation_files import Question
from .shingling import runs_of, shingles

WORD_BYTES = 8
SEED_WORDS = 3
MIN_RARE_WORDS = 3  # with fewer, an example is a common phrase
_SLACK_WORDS = 32  # for labels, and for choices that the evaluation file leaves out
_MOST_WORDS = 200
_SENTENCES_IN_AN_INSTRUCTION = 6

_SENTENCE_END = re.compile(r"(?<=[.?!:])\s+|(?<=[。？！：])|[\n\t]")
_QUESTION_END = re.compile(r"(?<=\?)\s|(?<=？)")
_EVERYDAY = """a about above after again all also always am an and any are as at b be because been before
    being below best better between both but by c can could d day did didn do does doesn don down e each
    even every for from get give go going good had has have he help her here him his how i if in into is isn
    it its just know let like ll long look m make many may me mean might more most much must my name need
    never new next no none not now of off on once one only or other our out over please put re really right
    s said same say see she should so some something sure t take tell than thank thanks that the their them
    then there these they thing things think this those time to today too two under up us use used ve very
    want was way we well were what when where which while who why will with would yes you your"""
_OF_QUIZZES = """answer answers choice choices choose correct describes example except explain explains
    false following incorrect least likely option options question questions select statement statements
    true"""
_COMMON_WORDS = frozenset(memoryview(shingles(f"{_EVERYDAY} {_OF_QUIZZES}", 1)).cast("Q"))


class Sentence(msgspec.Struct, array_like=True, frozen=True, gc=False):
    words: bytes  # their hashes
    is_required: bool

    @property
    def size(self) -> int:
        return len(self.words) // WORD_BYTES

    @property
    def rare_words(self) -> int:
        return sum(word not in _COMMON_WORDS for word in memoryview(self.words).cast("Q"))


class ShortExample(msgspec.Struct, array_like=True, frozen=True, gc=False):
    file: int
    sentences: tuple[Sentence, ...]  # the question's first
    needs_answer: bool  # many examples ask this question, so alone it says nothing

    def is_at(self, words: bytes, place: int, min_words: int) -> bool:
        """Whether a document's words contain the example around this place."""
        reach = sum(sentence.size for sentence in self.sentences) + _SLACK_WORDS
        window = words[WORD_BYTES * max(place - reach, 0) : WORD_BYTES * (place + reach)]
        found = []
        for sentence in self.sentences:
            if sentence.words in window:
                window = window.replace(sentence.words, bytes(WORD_BYTES), 1)  # no word counts twice
                found.append(sentence)
            elif sentence.is_required:
                return False
        return self.is_identified_by(found, min_words)

    def is_identified_by(self, sentences: Sequence[Sentence], min_words: int) -> bool:
        """Whether these sentences are long and rare enough to show that a text has the example."""
        distinctive = [sentence for sentence in sentences if not (self.needs_answer and sentence.is_required)]
        is_long = sum(sentence.size for sentence in sentences) >= min_words
        return is_long and sum(sentence.rare_words for sentence in distinctive) >= MIN_RARE_WORDS


def short_form(
    example: Question, file: int, ngram: int, min_words: int, needs_answer: bool
) -> tuple[ShortExample, bytes] | None:
    """The example and its seeds: the hashes of a few runs, of which any document that contains it has one.

    None if the question has a sentence that runs of `ngram` words find, or if the example says too little.
    """
    question, *after = _QUESTION_END.split(example.text, 1)
    asked = list(_sentences(question))
    # In a script without spaces each character is a word, and so few characters identify nothing.
    if not asked or len(question) < 2 * sum(map(len, asked)) // WORD_BYTES - 1:
        return None
    sizes = [len(words) // WORD_BYTES for words in asked]
    if max(sizes) >= ngram or sum(sizes) > _MOST_WORDS:
        return None
    # A label such as "Q:" needn't be there.
    sentences = [
        Sentence(words, size >= min(SEED_WORDS, max(sizes))) for words, size in zip(asked, sizes, strict=True)
    ]
    for text in (*after, *example.others):
        sentences += (Sentence(words, False) for words in _sentences(text) if len(words) < WORD_BYTES * ngram)
    short = ShortExample(file, tuple(sentences[:_MOST_WORDS]), needs_answer)
    seeds = _seeds(short)
    return (short, seeds) if seeds and short.is_identified_by(short.sentences, min_words) else None


def openings_of(text: str) -> list[tuple[str, str]]:
    """A text cut in two after each of its first sentences that come before any question mark."""
    ends = _SENTENCE_END.finditer(text, 0, text.find("?") if "?" in text else len(text.rstrip()))
    cuts = (end.end() for end in itertools.islice(ends, _SENTENCES_IN_AN_INSTRUCTION))
    return [(text[:cut], text[cut:]) for cut in cuts]


def _sentences(text: str) -> Iterator[bytes]:
    return filter(None, (shingles(sentence, 1) for sentence in _SENTENCE_END.split(text)))


def _seeds(short: ShortExample) -> bytes:
    """The runs to look an example up by: one from its question, or else one from each other sentence."""
    long_enough = [sentence for sentence in short.sentences if sentence.size >= SEED_WORDS]
    asked = [sentence for sentence in long_enough if sentence.is_required]
    others = [sentence for sentence in long_enough if not sentence.is_required]
    if asked and not (short.needs_answer and others):
        return _rarest_run(max(asked, key=lambda sentence: sentence.rare_words))
    return b"".join(map(_rarest_run, others))


def _rarest_run(sentence: Sentence) -> bytes:
    is_rare = [word not in _COMMON_WORDS for word in memoryview(sentence.words).cast("Q")]
    start = max(
        range(sentence.size - SEED_WORDS + 1), key=lambda at: (sum(is_rare[at : at + SEED_WORDS]), at)
    )
    return runs_of(sentence.words[WORD_BYTES * start : WORD_BYTES * (start + SEED_WORDS)], SEED_WORDS)
