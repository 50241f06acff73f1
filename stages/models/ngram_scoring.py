"""Scores token numbers with an n-gram model that is still in memory, with no ARPA file between."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .ngram_training import START, Corpus, Estimates, Numbers


def surprisals(corpus: Corpus, model: Sequence[Estimates], tokens: Numbers) -> NDArray[np.float64]:
    """The bits that the model of `corpus` spends on each token. `tokens` are numbered as in `corpus`.

    Each sentence lies between <s> and </s>. An <s> is given, and so costs nothing.
    """
    size = len(corpus.words)
    probability = model[0].probability[tokens].astype(np.float64)
    # The places at which a gram of the model ends, and that gram's index. All single words are in the model.
    ends, grams = np.arange(len(tokens)), tokens.astype(np.int64)
    for length, (lower, level) in enumerate(itertools.pairwise(model), 2):
        has_next = ends + 1 < len(tokens)
        ends, contexts = ends[has_next] + 1, grams[has_next]
        probability[ends] *= lower.backoff[contexts]
        keys = level.context.astype(np.int64) * size + corpus.tokens[level.position + (length - 1)]
        wanted = contexts * size + tokens[ends]
        grams = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        is_known = keys[grams] == wanted
        ends, grams = ends[is_known], grams[is_known]
        probability[ends] = level.probability[grams]
    probability[tokens == START] = 1
    return -np.log2(probability)
