"""datatrove's three filters with FineWeb-2's settings. Writes the verdicts and CPU times to peer.json.

python languages_peer.py CONFIGS TEXTS.json
"""

import json
import sys
import time
from pathlib import Path

import yaml
from datatrove.data import Document
from datatrove.pipeline.filters import FineWebQualityFilter, GopherQualityFilter, GopherRepetitionFilter


def filters_for(language: str, limits: dict) -> list:
    repetition = {name: limits[name] for name in ("dup_line_frac", "top_n_grams", "dup_n_grams")}
    repetition |= dict.fromkeys(("dup_para_frac", "dup_para_char_frac", "dup_line_char_frac"), 0)
    lines = {name: limits[name] for name in ("line_punct_thr", "new_line_ratio")}
    words = {name: limits[name] for name in limits if name.endswith(("_word_length", "_words_ratio"))}
    return [
        GopherRepetitionFilter(language=language, **repetition),
        FineWebQualityFilter(language=language, short_line_thr=999, char_duplicates_ratio=0.1, **lines),
        GopherQualityFilter(language=language, stop_words=limits["stopwords"], **words),
    ]


def verdict(filters: list, text: str) -> str | None:
    """The rule that drops a text, or None."""
    document = Document(text, "")
    results = (one.filter(document) for one in filters)
    return next((result[1] for result in results if result is not True), None)


def main(configs: str, texts: str) -> None:
    results = {}
    for language, sets in json.loads(Path(texts).read_text()).items():
        filters = filters_for(language, yaml.safe_load(Path(configs, f"{language}.yml").read_text()))
        for one in filters:  # loads the tokenizer, which isn't timed
            one.filter(Document("A line that is long enough to be tokenised.", ""))
        for name, listed in sets.items():
            start = time.process_time()
            verdicts = [verdict(filters, text) for text in listed]
            results[f"{language} {name}"] = verdicts, time.process_time() - start
    Path(texts).with_name("peer.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
