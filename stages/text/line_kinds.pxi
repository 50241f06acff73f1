# One line at a time: its Markdown marks, and whether it looks like a sentence or like code.

cdef enum:
    LONGEST_SPAN = 400  # bytes of inline code or mathematics
    SPAN_LETTERS = 8  # that stand for such a span in the prose


cdef struct Fence:
    uint8_t mark
    Py_ssize_t size  # 0 for no fence
    bint is_bare  # backticks that name no language


cdef inline Py_ssize_t in_vectors(Py_ssize_t size) noexcept:
    """Rounded up, so that a loop over a short line has no remainder to take byte by byte."""
    return (size + 15) & ~15


cdef inline Py_ssize_t run_of(const uint8_t* data, Py_ssize_t size, uint8_t byte) noexcept:
    cdef Py_ssize_t run = 0
    while run < size and data[run] == byte:
        run += 1
    return run


cdef Py_ssize_t marker_size(const uint8_t* data, Py_ssize_t size, bint* is_item) noexcept:
    """The bytes of the marks, such as "> ", "- " and "1. ", that open a quotation or an item."""
    cdef Py_ssize_t mark, at = 0
    cdef uint32_t code
    while at < min(size, 64):
        code, mark = code_at(data + at), 0
        if code == c'>' and not starts_with(data + at, size - at, b">>>", 3):
            at = skip_blanks(data, at + 1, min(size, at + 16))
            continue
        if code in (c'-', c'*', c'+', EN_DASH) and data[at + code_size(code)] in (c' ', c'\t'):
            mark = code_size(code)
        elif code in (0x2022, 0x2023, 0x25AA, 0x25CF, 0x25E6, 0xB7):  # bullets
            mark = code_size(code)
        elif is_digit(code):
            while mark < 3 and is_digit(data[at + mark]):
                mark += 1
            if data[at + mark] in (c'.', c')') and data[at + mark + 1] in (c' ', c'\t'):
                mark += 1
            else:
                mark = mark + 3 if code_at(data + at + mark) == 0x3001 else 0  # as in "1、"
        if not mark or at + mark >= size:
            break
        is_item[0] = True
        at = skip_blanks(data, at + mark, min(size, at + 16))
    return at


cdef Fence opening_fence(const uint8_t* text, Line line) noexcept:
    cdef bint is_item
    cdef Py_ssize_t size = line.body_end - line.body_start
    cdef Py_ssize_t marker = marker_size(text + line.body_start, size, &is_item)
    cdef const uint8_t* data = text + line.body_start + marker
    size -= marker
    cdef Py_ssize_t run = run_of(data, size, data[0])
    if data[0] == c'`' and run >= 3 and find_byte(data, run, size, c'`') == size:
        return Fence(c'`', run, run == size)
    if data[0] == c'~' and 3 <= run <= 6 and find_byte(data, run, size, c'~') == size:
        return Fence(c'~', run, False)
    if data[0] == c'$' and run == 2 and find_byte(data, run, size, c'$') == size:
        return Fence(c'$', 2, False)
    if size == 2 and starts_with(data, size, b"\\[", 2):
        return Fence(c']', 2, False)
    return Fence(0, 0, False)


cdef bint closes(const uint8_t* text, Line line, Fence fence) noexcept:
    cdef Py_ssize_t start = line.body_start, end = line.body_end
    if end - start < fence.size or text[end - 1] != fence.mark:
        return False
    if fence.mark in (c'$', c']'):
        return text[end - 2] == (c'$' if fence.mark == c'$' else c'\\')
    while text[start] in (c'>', c' '):
        start += 1
    return run_of(text + start, end - start, fence.mark) == end - start >= fence.size


cdef Kind judge_line(const uint8_t* text, Line line, Shape* shape) noexcept:
    """Fill in the shape of a line that isn't blank, and return the kind that the line has by itself."""
    cdef bint is_item = False
    cdef Py_ssize_t size = line.body_end - line.body_start
    shape.marker = marker_size(text + line.body_start, size, &is_item)
    cdef const uint8_t* data = text + line.body_start + shape.marker
    size -= shape.marker
    if size == 0:
        return FRAGMENT

    cdef Py_ssize_t at, sampled = min(size, <Py_ssize_t>SAMPLED_BYTES - 1)
    cdef uint8_t byte, letters = 0, spaces = 0, tails = 0, wide = 0, signs = 0, bars = 0, tabs = 0
    cdef uint8_t buffer[SAMPLED_BYTES + PADDING]
    cdef uint8_t* sample = buffer + 1
    buffer[0] = 0
    sampled = copy_without_markup(data, sampled, sample) - sample
    if sampled == 0:
        return FRAGMENT
    memset(sample + sampled, 0, 16)
    for at in range(in_vectors(sampled)):
        byte = sample[at]
        letters += <uint8_t>(is_letter(byte) + (byte >> 7))
        spaces += byte == c' '
        tails += byte & 0xC0 == 0x80
        wide += <uint8_t>(byte - 0xE3) <= 0xED - 0xE3
        bars += byte == c'|'
        tabs += byte == c'\t'
        # Sums, since GCC would turn a chain of `or` into a bit test, which it can't vectorise.
        signs += <uint8_t>((byte == c'{') + (byte == c'}') + (byte == c'=') + (byte == c'_'))
        signs += <uint8_t>((byte == c'\\') + (byte == c'<') + (byte == c'^'))
        signs += <uint8_t>((byte == c'(') + (byte == c'[')) & is_letter(sample[at - 1])
    shape.width = size * (sampled - tails + 2 * wide) // sampled
    shape.bars = bars or tabs
    shape.is_indented = line.body_start - line.start >= 2 or text[line.start] == c'\t'
    shape.is_wordy = 5 * letters >= 3 * (sampled - spaces)
    shape.continues = not is_item and (
        Py_UNICODE_ISLOWER(code_at(data)) or data[0] in (c',', c'.', c')', c';', c':')
    )
    cdef uint32_t last = last_mark(data, size)
    shape.ends_in_colon = last in (c':', 0xFF1A)
    shape.ends_sentence = shape.ends_in_colon or is_sentence_mark(last)

    at = run_of(data, size, c'#')
    if 1 <= at <= 6 and data[at] == c' ' and shape.width < 3 * TITLE_WIDTH:
        return HEADING
    if data[0] == c'|' and size > 1 and data[size - 1] == c'|':
        return TABLE
    cdef bint is_sentence = shape.is_wordy and reads_as_prose(shape.width, shape[0])
    cdef bint is_dense = (signs > 1 and 12 * signs >= sampled) if is_sentence else 25 * signs >= sampled
    if is_dense or has_code_edges(data, size, signs):
        return CODE
    if is_item:
        return PROSE_ITEM if is_sentence else ITEM
    return PROSE if is_sentence else ITEM if is_ingredient(data, size) else FRAGMENT


cdef bint is_ingredient(const uint8_t* data, Py_ssize_t size) noexcept:
    """Whether a line opens with an amount and goes on in words, as "1½ cups of rice" does."""
    cdef Py_ssize_t at = 0
    while at < min(size, 12) and (Py_UNICODE_ISNUMERIC(code_at(data + at)) or at and data[at] in b" /.-"):
        at += code_size(code_at(data + at))
    return 0 < at < size and c'a' <= data[at] <= c'z' and find_byte(data, at, size, c' ') < size


cdef bint has_code_edges(const uint8_t* data, Py_ssize_t size, Py_ssize_t signs) noexcept:
    """Whether a line opens or ends as only a statement, a comment, a prompt or a displayed formula does."""
    cdef uint8_t last = data[size - 1]
    if last in (c'{', c'}', c'\\') or last == c';' and (signs or data[size - 2] in (c')', c'"', c"'")):
        return True
    if size <= 3 and data[0] in (c'(', c')', c'[', c']', c'}'):
        return True
    if data[0] == c'$':
        return data[1] == c' ' and is_letter(data[2]) or last == c'$' and size > 4
    return (
        starts_with(data, size, b">>>", 3) or starts_with(data, size, b"#!", 2)
        or data[0] == c'/' and data[1] in (c'/', c'*')
        or data[0] == c'<' and last == c'>' and size > 2
    )


cdef bint has_separator(const uint8_t* text, Line line) noexcept:
    cdef Py_ssize_t at
    for at in range(line.body_start + 1, line.body_end):
        if text[at] in b"|>" or text[at] in b"/-" and text[at - 1] == c' ':
            return True
        if text[at] >= 0xC0 and not Py_UNICODE_ISALNUM(code_at(text + at)) and code_at(text + at) != APOSTROPHE:
            return True
    return False


cdef uint32_t last_mark(const uint8_t* data, Py_ssize_t size) noexcept:
    """The last character, apart from closing quotes and brackets, emphasis, emoji and notes such as [1]."""
    cdef uint32_t code = 0
    cdef bint in_note = False
    cdef Py_ssize_t least = max(size - 24, 0)
    while size > least:
        code = code_before(data + size)
        size -= code_size(code)
        if code in (c']', c'['):
            in_note = code == c']'
        elif not (
            in_note and is_digit(code)
            or code in (c' ', c'"', c"'", c')', c'*', c'_', 0xBB, 0xAB, 0x300D, 0x300F, 0xFF09, 0xFE0F)
            or 0x2018 <= code <= 0x201D or 0x2600 <= code <= 0x27BF or 0x1F300 <= code <= 0x1FAFF
        ):
            break
    return code


cdef bint has_sentences(const uint8_t* text, Line line) noexcept:
    """Whether three sentences end within a line. The dots after a teaser end none."""
    cdef Py_ssize_t ends = 0, at = line.body_start
    cdef uint32_t code
    while at < line.body_end and ends < 3:
        if is_letter(text[at]) | (text[at] == c' '):  # most of a line
            at += 1
            continue
        code = code_at(text + at)
        if is_sentence_mark(code) and code not in (c';', ELLIPSIS) and text[at - 1] != c'.':
            ends += code >= 0x80 or text[at + 1] == c' '
        at += code_size(code)
    return ends == 3


cdef inline bint is_sentence_mark(uint32_t code) noexcept:
    return code in (
        c'.', c'!', c'?', c';', ELLIPSIS, 0x37E, 0x589, 0x61F, 0x6D4, 0x964, 0x965, 0x104B, 0x1362, 0x17D4,
        0x3002, 0xFF01, 0xFF0E, 0xFF1B, 0xFF1F,
    )


cdef uint8_t* copy_without_markup(const uint8_t* data, Py_ssize_t size, uint8_t* out) noexcept:
    """Copy a line without emphasis, with one short word for each span of code or mathematics."""
    cdef Py_ssize_t end, kept, at = 0
    cdef uint8_t ticks = 0, dollars = 0, stars = 0
    for end in range(in_vectors(size)):  # what lies beyond can only cost time
        ticks |= data[end] == c'`'
        dollars |= data[end] == c'$'
        stars |= data[end] == c'*'
    if not ticks | dollars | stars:
        memcpy(out, data, size)
        return out + size
    while at < size:
        end = span_end(data, at, size) if data[at] in (c'`', c'$') else 0
        if not end:
            out[0] = data[at]
            out += data[at] != c'*'
            at += 1
            continue
        kept = 0
        while at < end:
            if kept < SPAN_LETTERS and (is_letter(data[at]) or is_digit(data[at])):
                out[kept] = data[at]
                kept += 1
            at += 1
        out += kept
    return out


cdef Py_ssize_t span_end(const uint8_t* data, Py_ssize_t start, Py_ssize_t size) noexcept:
    """Where the span that opens here with ` or $ ends, or 0. As in Pandoc, "$5 to $6" is no span."""
    cdef uint8_t mark = data[start]
    size = min(size, start + LONGEST_SPAN)
    cdef Py_ssize_t inside = start + run_of(data + start, size - start, mark)
    cdef Py_ssize_t close = find_byte(data, inside, size, mark)
    if close == size:
        return 0
    if mark == c'$' and (data[inside] == c' ' or data[close - 1] == c' ' or is_digit(data[close + 1])):
        return 0
    return close + run_of(data + close, size - close, mark)
