"""From a model's likeliest labels to a ranking of languages."""

from operator import itemgetter

cdef double NEGLIGIBLE = 1e-12
cdef object CHANCE = itemgetter(1)


def ranking_of(list guesses not None, list languages not None, dict rename not None, Py_ssize_t count):
    """At least `count` languages with their chances, best first, from labels' numbers with theirs.

    Several labels may stand for one language, and `rename` gives others in place of some codes.
    """
    cdef dict chances = {}
    cdef double chance
    for label, chance in guesses:
        if chance < NEGLIGIBLE and len(chances) >= count:
            break
        language = languages[label]
        if rename:
            language = rename.get(language.code, language)
        chances[language] = chance + <double>chances.get(language, 0)
    cdef list ranking = [(language, rounded(chance)) for language, chance in chances.items()]
    ranking.sort(key=CHANCE, reverse=True)
    return ranking


cdef inline double rounded(double chance):
    """A chance to four places. Most are about 0 or 1, and Python's `round` is slow."""
    return 0 if chance < 0.00001 else 1 if chance > 0.99999 else round(<object>chance, 4)
