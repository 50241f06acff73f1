cdef enum:  # as in word_chars.py, with UNKNOWN for a character that has not been looked up yet
    UNKNOWN, GAP, LETTER, ALONE, MARK, INVISIBLE, UNTIL_MARK
