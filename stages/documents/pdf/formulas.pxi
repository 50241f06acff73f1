# Formulas as text on one line: x_i^2, (a + b)/c and ∑_{i=1}^n. Included by words.pyx.

cdef double SCRIPT_SIZE = 0.86  # a subscript or superscript is smaller than this share of its base
cdef double REACH = 36  # points above and below a fraction's bar or an operator, in which its parts lie

_ONE_TERM = re.compile(r"[^ +−/]+")
_ONE_FACTOR = re.compile(r"(?:[\d.]+|[d∂∆]?\w|[A-Za-z][a-z]{2,})(?:[_^](?:\{[^{}]*\}|.))*")
_SCRIPT_VALUE = re.compile(r"[\w+−∞-]")  # and not only marks, such as ′, † and ®
_TAKES_SCRIPTS = re.compile(r"(?:[\d)\]|‖⟩}]|(?<![^\W\d_])[^\W\d_]{1,2}|sin|cos|tan|log)$")
cdef frozenset ORDINAL_ENDINGS = frozenset(["st", "nd", "rd", "th", "e", "er", "re", "ème", "o"])
cdef frozenset INTEGRALS = frozenset("∫∮")
cdef frozenset OPERATORS = INTEGRALS | {*"∑∏∐⋃⋂⋀⋁⨁⨂", "lim", "max", "min", "sup", "inf"}


def flatten_formulas(list words not None, list horizontals not None):
    """Make one word of each fraction, and of each operator with its limits, and put brackets in roots.

    Returns the words, and the ruled lines that were no part of a formula.
    """
    cdef Word word
    cdef list bars = [rule for rule in horizontals if rule[2] - rule[0] < 300]
    cdef list operators = [word for word in words if len(word.text) < 4 and word.text in OPERATORS]
    if not bars and not operators:
        return words, horizontals
    cdef list ordered = sorted(words, key=_BASELINE)
    bars.sort(key=lambda rule: rule[2] - rule[0])  # an inner fraction has the shorter bar
    cdef bint has_roots = any([word.text == "√" for word in words if len(word.text) == 1])
    cdef set used = set()
    cdef Py_ssize_t at
    for at in range(len(bars)):
        left, y, right, _ = bars[at]
        if (has_roots and _bracket_root(ordered, left, right, y)) or _merge_fraction(
            ordered, left, right, y, _is_inner_bar(bars, at)
        ):
            used.add(bars[at])
    for word in operators:
        _merge_limits(ordered, word)
    return ordered, [rule for rule in horizontals if rule not in used] if used else horizontals


cdef Py_ssize_t _first_below(list words, double y):
    """The index of the first word whose baseline is at `y` or lower. `words` go from the top down."""
    cdef Py_ssize_t low = 0, high = len(words), middle
    while low < high:
        middle = (low + high) // 2
        if (<Word>words[middle]).baseline < y:
            low = middle + 1
        else:
            high = middle
    return low


cdef _replace(list words, list parts, Word whole):
    cdef Word part
    for part in parts:
        del words[words.index(part, _first_below(words, part.baseline))]
    words.insert(_first_below(words, whole.baseline), whole)


cdef (double, double) _span(list words):
    return min([word.left for word in words]), max([word.right for word in words])


cdef bint _is_inner_bar(list bars, Py_ssize_t at) except -1:
    """Whether a slightly longer bar lies just above or below this one. `bars` go from the shortest up."""
    cdef double left, y, right, outer_left, outer_y, outer_right
    left, y, right, _ = bars[at]
    for outer_left, outer_y, outer_right, _ in bars[at + 1:at + 5]:
        if 0.5 < left - outer_left < 2 and 0.5 < outer_right - right < 2 and fabs(outer_y - y) < 15:
            return True
    return False


cdef bint _merge_fraction(list words, double left, double right, double y, bint is_inner) except -1:
    """Merge the words above and below a rule, if it is as wide as they are and lies in a formula."""
    cdef Word word, beside = None
    cdef list above = [], below = []
    cdef double start, end, widest = 0
    cdef Py_ssize_t at, first = _first_below(words, y - REACH), last = _first_below(words, y + REACH)
    for at in range(first, last):
        word = <Word>words[at]
        # A bar is level with the minus signs of its line, a quarter of an em above the baseline.
        if 0.18 * word.size < word.baseline - y < 0.36 * word.size:
            if -1 < max(left - word.right, word.left - right) < 4 * word.size:
                beside = word if beside is None or word.size > beside.size else beside
    if beside is None and not (is_inner and first < last):
        return False
    cdef double em = beside.size if beside is not None else max([each.size for each in words[first:last]])
    cdef double baseline = beside.baseline if beside is not None else y + 0.2 * em
    cdef double height = (0.9 if beside is not None else 0.6) * em
    for at in range(first, last):
        word = <Word>words[at]
        if left < (word.left + word.right) / 2 < right and -height < word.baseline - y < 1.45 * height:
            (above if word.baseline < y else below).append(word)
    if not above or not below:
        return False
    for part in above, below:
        start, end = _span(part)
        if fabs(start + end - left - right) > 0.6 * em:
            return False
        widest = max(widest, end - start)
    if fabs(right - left - widest) > 0.6 * em:
        return False
    text = f"{_bracketed(above, _ONE_TERM)}/{_bracketed(below, _ONE_FACTOR)}"
    # The margin keeps a space on each side, so that 2 1/2 isn't 21/2.
    cdef double margin = min(0.15 * em, (right - left) / 3)
    _replace(words, above + below, Word(text, left + margin, right - margin, baseline, em, above[0].style))
    return True


cdef str _bracketed(list words, needs_none):
    cdef str text = _text(_from_the_left(words), False, False)
    return text if needs_none.fullmatch(text) else f"({text})"


cdef bint _bracket_root(list words, double left, double right, double y) except -1:
    """Put brackets around what lies under a rule, if the rule starts at a root sign."""
    cdef Word word
    cdef Py_ssize_t at
    for at in range(_first_below(words, y), _first_below(words, y + REACH)):
        word = <Word>words[at]
        if fabs(word.right - left) < 1 and word.text == "√":
            words[at] = Word("√(", word.left, word.right, word.baseline, word.size, word.style, False)
            words.insert(at, Word(")", right, right, word.baseline, word.size, word.style, False))
            return True
    return False


cdef _merge_limits(list words, Word operator):
    cdef double em = operator.size, y = operator.baseline
    if operator not in words[_first_below(words, y):_first_below(words, y + 0.01)]:
        return  # it is part of a fraction
    cdef list lower = _limit(words, operator, y + 0.56 * em, y + 1.45 * em)
    cdef list upper = _limit(words, operator, y - 1.6 * em, y - 0.56 * em)
    if lower or upper:
        left, right = _span([operator, *lower, *upper])
        text = operator.text + _script("_", lower, False) + _script("^", upper, False)
        _replace(words, [operator, *lower, *upper], Word(text, left, right, y, em, operator.style))


cdef list _limit(list words, Word operator, double top, double bottom):
    """The small words between two heights that are centred on an operator, or that follow an integral sign."""
    cdef Word word
    cdef double em = operator.size, start, end = -1e9
    cdef list runs = [], band = words[_first_below(words, top):_first_below(words, bottom)]
    for word in _from_the_left([word for word in band if word.size < SCRIPT_SIZE * em]):
        if word.left - end > 0.15 * em:
            runs.append([])
        runs[len(runs) - 1].append(word)
        end = max(end, word.right)
    for run in runs:
        start, end = _span(run)
        if fabs(start + end - operator.left - operator.right) < 0.4 * em:
            return run
        if operator.text in INTEGRALS and 0 < start - operator.left < 1.3 * em:
            return run
    return []


cdef inline bint _is_script(Word word, Word base) noexcept:
    return word.size < SCRIPT_SIZE * base.size and not -0.2 < (word.baseline - base.baseline) / base.size < 0.08


cdef bint _has_scripts(list words):
    cdef Py_ssize_t at
    for at in range(1, len(words)):
        if _is_script(<Word>words[at], <Word>words[at - 1]):
            return True
    return False


cdef list _with_scripts_marked(list words):
    """Merge each number, bracket or short symbol with its subscript and superscript.

    A note's mark after an ordinary word stays as it is.
    """
    cdef list merged = [], run
    cdef Word base, word
    cdef Py_ssize_t at = 0
    cdef double right
    while at < len(words):
        base, run = <Word>words[at], []
        at, right = at + 1, base.right
        while at < len(words):
            word = <Word>words[at]
            if not _is_script(word, base) or word.left - right > 0.2 * base.size:
                break
            if word.left < base.right - 0.25 * base.size:
                break  # a logo's letter
            run.append(word)
            at, right = at + 1, max(right, word.right)
        if not run or not _TAKES_SCRIPTS.search(base.text):
            merged.append(base)
            merged += run
            continue
        word = <Word>run[len(run) - 1]
        if len(run) == 1 and word.text in ORDINAL_ENDINGS and base.text[len(base.text) - 1].isdigit():
            text = base.text + word.text
        else:
            is_followed = at < len(words) and _runs_into(word, <Word>words[at])
            lower = [each for each in run if each.baseline > base.baseline]
            upper = [each for each in run if each.baseline < base.baseline]
            text = base.text + _script("_", lower, is_followed and not upper) + _script("^", upper, is_followed)
        merged.append(Word(text, base.left, right, base.baseline, base.size, base.style, word.space_after))
    return merged


cdef bint _runs_into(Word word, Word following):
    return following.text[:1].isalnum() and not _has_space_between(word, following)


cdef str _script(str mark, list words, bint is_followed):
    """A subscript or superscript as TeX has it. `is_followed`: a letter or digit comes straight after it."""
    if not words:
        return ""
    cdef str text = _text(words, False, False)
    if not _SCRIPT_VALUE.search(text):
        return text
    return f"{mark}{{{text}}}" if len(text) > 1 or is_followed else mark + text
