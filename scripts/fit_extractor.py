"""Fit the weights of extract_html's `auto` extractor, or cross-validate it. Needs lightgbm.

python scripts/fit_extractor.py PAGES... --folds 5     print F1 on sites that the fit never saw
python scripts/fit_extractor.py PAGES...               fit on every page, and write auto.json
"""

import argparse
import itertools
import json
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import tldextract
import trafilatura

sys.path.insert(0, str(Path(__file__).with_name("benchmarks")))

from block_labels import content_shares, snippet_shares
from harness import print_table
from labelled_pages import read_pages, score, scores_by
from shardrun.stages.crawl.pages import auto, gap_filling, rendering
from shardrun.stages.crawl.pages.outline import LEXICON_SIZE, Features
from shardrun.stages.crawl.pages.page import Page

DEPTH = 5
TREES = 240
ROWS_PER_PAGE = 100
LEXICON_FOLDS = 10
LEAST_SITES = 8  # on which a word of the lexicon must occur
SET_WEIGHTS = {"magic-html": 2}  # the smallest set, and the only one in Chinese and Japanese
BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.08,
    "max_depth": DEPTH,
    "num_leaves": 2**DEPTH,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.1,
    "lambda_l2": 150,
    "max_bin": 31,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
_SITES = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)


class Example:
    """A page with labelled blocks, and a sample of them, weighted by what each means to the page's score."""

    def __init__(self, page: Page, site: int, shares: np.ndarray, weight: float) -> None:
        self.page, self.site, self.shares = page, site, shares
        self.features = Features(page.outline)
        self.sizes = self.features.sizes
        known = ~np.isnan(shares)
        if known.all():
            sizes = self.sizes + 20
            weights = np.minimum(sizes / (shares @ sizes + 0.1 * sizes.sum()), 0.1)
        else:
            weights = np.where(known, 0.1 * min(1, 8 / max(known.sum(), 1)), 1e-9)
        chance = np.minimum(1, ROWS_PER_PAGE * np.sqrt(weights) / np.sqrt(weights).sum())
        self.sample = known & (np.random.default_rng(site).random(len(chance)) < chance)
        self.weights = (100 * weight * weights / chance)[self.sample]
        self.word_buckets, self.word_leanings = self._word_leanings(known)

    def _word_leanings(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each word of the page, and how much more of its blocks is content than is usual for their size."""
        sizes = np.where(known, np.sqrt(self.sizes), 0)
        usual = np.interp(self.sizes, (10, 40, 100, 300), (0.1, 0.25, 0.55, 0.8))
        surplus = np.concatenate(([0], np.cumsum(np.nan_to_num(self.shares - usual) * sizes)))
        mass = np.concatenate(([0], np.cumsum(sizes)))
        in_texts, in_names = self.features.words()
        # The words of a long passage tell its topic, which must not count for it or against it.
        buckets, firsts, ends = np.vstack([in_texts[self.sizes[in_texts[:, 1]] < 200], in_names]).T
        buckets, places = np.unique(buckets, return_inverse=True)
        masses = np.bincount(places, mass[ends] - mass[firsts])
        surpluses = np.bincount(places, surplus[ends] - surplus[firsts])
        return buckets[masses > 1e-6], surpluses[masses > 1e-6] / masses[masses > 1e-6]


def site_of(record: dict[str, Any]) -> int:
    return zlib.crc32(_SITES(record["url"]).domain.encode())


def examples_from(record: dict[str, Any]) -> list[Example]:
    """The page as labelled, and then any examples made from it. A page without text gives none."""
    page, site = Page(record["html"]), site_of(record)
    if not page.blocks:
        return []
    texts = [rendering.as_text([block]) for block in page.blocks]
    weight = SET_WEIGHTS.get(record["set"], 1)
    if "main_content" in record:
        shares = content_shares(texts, record["main_content"])
        examples = [Example(page, site, shares, weight)]
    else:
        examples = [Example(page, site, snippet_shares(texts, record["with"], record["without"]), weight)]
        # Snippets label few blocks. A text that agrees with all of them labels the rest.
        text = trafilatura.extract(record["html"], include_comments=False) or ""
        if score([(record, text)]) < 1:
            return examples
        examples.append(Example(Page(record["html"]), site, content_shares(texts, text), weight / 2))
    if record.get("page_type", "article") in ("article", "forum", "documentation"):
        examples += shortened(examples[-1], Page(record["html"]), weight / 2)
    return examples


def shortened(example: Example, copy: Page, weight: float) -> list[Example]:
    """The page with only the start of its content. Few labelled pages are short, and many in a crawl are."""
    content = np.flatnonzero(example.shares > 0.5)
    sizes = np.cumsum(example.shares * example.sizes)
    wanted = np.random.default_rng(example.site).uniform(200, 1200)
    if len(content) < 6 or sizes[-1] < 2 * wanted:
        return []
    kept = np.union1d(np.arange(np.searchsorted(sizes, wanted) + 1), np.arange(content[-1] + 1, len(sizes)))
    copy.blocks[:] = [copy.blocks[number] for number in kept]
    return [Example(copy, example.site, example.shares[kept], weight)]


def fit_lexicon(examples: Sequence[Example]) -> dict[str, list[int]]:
    """Each word's mean leaning. A site counts once, however many pages it has."""
    keys = np.concatenate([each.word_buckets + np.int64(each.site) * LEXICON_SIZE for each in examples])
    keys, places, pages = np.unique(keys, return_inverse=True, return_counts=True)
    by_site = np.bincount(places, np.concatenate([each.word_leanings for each in examples])) / pages
    sites = np.bincount(keys % LEXICON_SIZE)
    hundredths = np.round(100 * np.bincount(keys % LEXICON_SIZE, by_site) / (sites + 10)).astype(int)
    buckets = np.flatnonzero((sites >= LEAST_SITES) & (hundredths != 0))
    return {"buckets": buckets.tolist(), "hundredths": hundredths[buckets].tolist()}


def boost(examples: Sequence[Example], rows: dict[Example, np.ndarray]) -> dict[str, Any]:
    data = lightgbm.Dataset(
        np.vstack([rows[example] for example in examples]),
        np.concatenate([example.shares[example.sample] for example in examples]),
        weight=np.concatenate([example.weights for example in examples]),
    )
    forest: dict[str, Any] = {"features": [], "thresholds": [], "leaves": []}
    for tree in lightgbm.train(BOOSTING, data, TREES).dump_model()["tree_info"]:
        level, splits = [tree["tree_structure"]], []
        for _ in range(DEPTH):  # a leaf above the last level becomes a split with itself on both sides
            splits += level
            level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
        forest["features"].append([node.get("split_feature", 0) for node in splits])
        forest["thresholds"].append([float(f"{node.get('threshold', 0):.5g}") for node in splits])
        forest["leaves"].append([round(1000 * node["leaf_value"]) for node in level])
    return forest


def split(examples: Sequence[Example], folds: int, salt: int) -> list[tuple[list[Example], list[Example]]]:
    """For each fold, a training set and a test set that share no site."""
    return [
        (
            [each for each in examples if each.site // salt % folds != fold],
            [each for each in examples if each.site // salt % folds == fold],
        )
        for fold in range(folds)
    ]


def fit(examples: Sequence[Example]) -> dict[str, Any]:
    # The trees must learn from a lexicon that knows as little of a site as it will of a new one.
    rows = {}
    for training, test in split(examples, LEXICON_FOLDS, salt=7):
        lexicon = auto.lexicon_from(fit_lexicon(training))
        rows |= {example: example.features.rows(lexicon)[example.sample] for example in test}
    return {"lexicon": fit_lexicon(examples), "forest": boost(examples, rows)}


def extract(example: Example, scores: np.ndarray) -> str:
    blocks = example.page.blocks
    chosen = gap_filling.without_gaps(blocks, auto.best_blocks(scores, example.sizes))
    return example.page.written(gap_filling.with_code_and_tables(blocks, chosen), markdown=True)


def cross_validate(examples: Sequence[Example], folds: int) -> dict[Example, str]:
    """Each page's Markdown, from weights fitted without any page of its site."""
    texts = {}
    for training, test in split(examples, folds, salt=1):
        model = auto.Model(fit(training))
        texts |= {example: extract(example, model.scores(example.features)) for example in test}
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", type=Path, nargs="+", help="folders of labelled pages, as .jsonl.zst")
    parser.add_argument("--folds", type=int, help="cross-validate, and write nothing")
    parser.add_argument("--output", type=Path, default=auto.WEIGHTS)
    arguments = parser.parse_args()
    pages = read_pages(*arguments.pages)
    by_page = [examples_from(page) for page in pages]
    examples = list(itertools.chain(*by_page))
    if arguments.folds:
        found = cross_validate(examples, arguments.folds)
        texts = [found[own[0]] if own else "" for own in by_page]
        scores = scores_by("page_type", pages, texts) | scores_by("set", pages, texts)
        print_table(["pages", "F1, cross-validated"], [[name, f"{f1:.3f}"] for name, f1 in scores.items()])
    else:
        about = (
            f"Fitted by scripts/fit_extractor.py on {len(pages)} pages; see docs/extraction.md for credit."
        )
        weights = {"about": about, **fit(examples)}
        arguments.output.write_text(json.dumps(weights, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
