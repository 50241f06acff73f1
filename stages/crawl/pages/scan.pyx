# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""One pass over a page's source, ahead of the parser: count its tags, and leave out what holds no text.

Scripts, style sheets, drawings and comments are most of a page's bytes, and attributes most of the parser's
time. So attributes go into a list of their own, and the parser sees only `n=`, a tag's offset in that list.
Every tag is written anew and every other `<` is escaped, so the parser meets no tag that wasn't counted.
"""

include "buffers.pxi"
include "tags.pxi"
include "utf8.pxi"

cdef enum:
    _LONGEST_ATTRIBUTES = 16384  # bytes for one tag; more is an inline image or a script's data

# What the outline reads, and what the libraries other than trafilatura choose by.
cdef Index _USED_ATTRIBUTES = index_of(
    "class id href style role hidden itemprop rel name property content title alt src type lang data-value "
    "aria-hidden aria-controls aria-expanded aria-label data-testid data-target data-bs-target "
    "colspan rowspan start reversed value color bgcolor background text face shadowrootmode shadowroot "
    "data-lang data-language data-tagsearch-lang data-tex data-latex data-math data-formula".split()
)

cdef struct Span:
    Text start
    Text end


@cython.final
cdef class Scan:
    """A page's HTML reduced to what extraction needs, with its style sheets and the size of its markup."""

    cdef readonly bytes html
    cdef readonly bytes attributes  # for each tag, names and values that end in a zero, and then another zero
    cdef readonly list sheets  # pairs of a style sheet and whether it always applies
    cdef readonly bint has_scripts, links_sheets
    cdef readonly Py_ssize_t elements, most_attributes
    cdef readonly Py_ssize_t least_depth  # the longest run of tags that open with none closing

    cdef Buffer _out, _attribute_list
    cdef Text _end
    cdef bint _keep_all, _self_closed
    cdef Span _type, _media, _rel, _name  # attributes of the latest tag
    cdef Py_ssize_t _offset  # where those attributes begin in `_attribute_list`
    cdef Py_ssize_t _start_tags, _end_tags
    cdef Py_ssize_t _opened_in_a_row  # start tags since the last end tag
    # How many are open: of <noscript> and <template>, of <pre> and <code>, of formulas, and of tables.
    cdef Py_ssize_t _inert, _verbatim, _formulas, _tables
    cdef Tag _last_tag
    cdef Py_ssize_t _last_end  # of that tag in `_out`
    cdef bint _may_indent  # that tag may begin code, whose white space counts

    def __init__(self, str page not None, bint keep_all=False):
        """Scan a page. With `keep_all`, every attribute stays, as do scripts that hold JSON."""
        cdef Buffer source = as_utf8(page)
        cdef Text at, bracket
        at, self._end, self._keep_all = source.data, source.data + source.size - 1, keep_all
        self._out, self._attribute_list, self.sheets = Buffer(), Buffer(), []
        while at < self._end:
            bracket = find_byte(at, self._end, c'<')
            self._out.extend(at, bracket)
            at = self._markup(bracket) if bracket < self._end else bracket
        self.html = self._out.data[: self._out.size]
        self.elements = max(self._start_tags, self._end_tags)
        self.attributes = self._attribute_list.data[: self._attribute_list.size]
        self._out = self._attribute_list = None

    cdef Text _markup(self, Text at) except NULL:
        """Read what a `<` begins. Like each method here, return where the source goes on."""
        # Looking one byte ahead is safe: the source ends in a zero.
        if is_letter(at[1]):
            return self._start_tag(self._without_prefix(at + 1))
        if at[1] == c'/' and is_letter(at[2]):
            return self._end_tag(self._without_prefix(at + 2))
        if at[1] == c'!' or at[1] == c'?' or at[1] == c'/':
            return self._skip_comment(at)
        self._out.write("&lt;")
        return at + 1

    cdef Text _skip_comment(self, Text start) noexcept:
        cdef bint needs_dashes = starts_with(start, self._end, "<!--")
        cdef Text at = start
        while True:
            at = find_byte(at + 1, self._end, c'>')
            if at == self._end:
                return at
            if not needs_dashes or starts_with(at - 2, at, "--") or starts_with(at - 3, at, "--!"):
                return at + 1

    cdef inline Text _without_prefix(self, Text name) noexcept:
        """Skip the prefix that MathML has in XHTML."""
        if starts_with(name, self._end, "m:m") or starts_with(name, self._end, "mml:m"):
            return find_byte(name, self._end, c':') + 1
        return name

    cdef inline Text _name_end(self, Text at) noexcept:
        while at < self._end and not (is_space(at[0]) or at[0] == c'/' or at[0] == c'>'):
            at += 1
        return at

    cdef Text _start_tag(self, Text name) except NULL:
        cdef Text name_end = self._name_end(name)
        cdef Tag tag = tag_named(name, name_end)
        cdef Py_ssize_t tag_start
        cdef Text at
        self._drop_indentation(tag)
        tag_start = self._out.size
        self._offset = self._attribute_list.size
        self._out.put(c'<')
        if tag == XMP or tag == PLAINTEXT:
            self._out.write("pre")
        else:
            self._out.extend(name, name_end)
        self._formulas += tag == MATH or tag == MJX_CONTAINER
        at = self._attributes(name_end, True)
        if tag == LINK and contains(self._rel.start, self._rel.end, "stylesheet"):
            self.links_sheets = True
        if self._is_needless(tag):
            self._out.size, self._attribute_list.size = tag_start, self._offset
            return self._skip_svg(at, False) if tag == SVG and not self._self_closed else at
        if self._attribute_list.size > self._offset:
            self._attribute_list.put(0)
            self._write_offset(self._offset)
        self._start_tags += 1
        self.has_scripts |= tag == SCRIPT
        if self._self_closed or TRAITS[<int>tag] & VOID:
            self._out.write(" />")
            return at
        self._out.put(c'>')
        self._last_tag, self._last_end = tag, self._out.size
        self._may_indent = tag == DIV or tag == TD
        self._verbatim += tag == PRE or tag == CODE
        if TRAITS[<int>tag] & RAW_TEXT:
            self._last_tag, self._last_end = OTHER, 0
            return self._raw_text(tag, Span(name, name_end), at, tag_start)
        if tag == SVG and not self._formulas:
            return self._skip_svg(at, True)
        self._tables += tag == TABLE
        self._inert += tag == NOSCRIPT or tag == TEMPLATE
        self._opened_in_a_row = 0 if TRAITS[<int>tag] & CLOSES_ITSELF else self._opened_in_a_row + 1
        self.least_depth = max(self.least_depth, self._opened_in_a_row)
        return at

    cdef inline bint _is_needless(self, Tag tag) noexcept:
        """Whether the element just read has nothing that extraction uses."""
        cdef Text start = self._name.start, end = self._name.end
        if tag == META:
            return not (equals(start, end, "description") or equals(start, end, "og:type"))
        if tag == INPUT:
            return equals(self._type.start, self._type.end, "hidden")
        if tag == SVG:
            return not (self._tables or self._formulas)  # in a cell, an icon may stand for a word
        return tag in (LINK, OPTION, SOURCE, TRACK, WBR)

    cdef inline int _write_offset(self, Py_ssize_t offset) except -1:
        """Write a tag's offset in the list of attributes, in decimal with the lowest digit first."""
        self._out.write(" n=")
        while True:
            self._out.put(c'0' + offset % 10)
            offset //= 10
            if not offset:
                return 0

    cdef Text _end_tag(self, Text name) except NULL:
        cdef Text name_end = self._name_end(name)
        cdef Tag tag = tag_named(name, name_end)
        self._drop_indentation(tag)
        self._opened_in_a_row = 0
        self._end_tags += 1
        self._verbatim -= self._verbatim and (tag == PRE or tag == CODE)
        self._tables -= self._tables and tag == TABLE
        self._inert -= self._inert and (tag == NOSCRIPT or tag == TEMPLATE)
        self._formulas -= self._formulas and (tag == MATH or tag == MJX_CONTAINER)
        if tag == BR:
            self._start_tags += 1
            self._out.write("<br>")
        elif tag not in (BODY, HTML, OPTION):  # a browser reads on past </html>; libxml2 starts anew
            self._out.write("</")
            self._out.extend(name, name_end)
            self._out.put(c'>')
            self._last_tag, self._last_end, self._may_indent = tag, self._out.size, False
        return self._attributes(name_end, False)

    cdef inline void _drop_indentation(self, Tag tag) noexcept:
        """Take back white space between a block-level tag and another tag. It is a third of a page's nodes."""
        cdef Text start = self._out.data + self._last_end, end = self._out.data + self._out.size
        cdef bint is_block = TRAITS[<int>tag] & BLOCK_LEVEL
        cdef bint was_block = TRAITS[<int>self._last_tag] & BLOCK_LEVEL
        if start == end or self._verbatim or not (is_block or was_block and not self._may_indent):
            return
        if skip_spaces(start, end) == end and (is_block and was_block or find_byte(start, end, c'\n') < end):
            self._out.size = self._last_end

    cdef Text _attributes(self, Text at, bint wanted) except NULL:
        """Read the rest of a tag."""
        cdef Text end = self._end
        cdef Span name, value
        cdef Py_ssize_t count = 0
        self._type = self._media = self._rel = self._name = Span(at, at)
        while True:
            self._self_closed = False
            while is_space(at[0]) or at[0] == c'/':
                self._self_closed = at[0] == c'/'
                at += 1
            if at == end or at[0] == c'>':
                self.most_attributes = max(self.most_attributes, count)
                return min(at + 1, end)
            count += 1
            name.start = at
            at += 1
            while at < end and not (is_space(at[0]) or at[0] == c'/' or at[0] == c'>' or at[0] == c'='):
                at += 1
            name.end = value.start = value.end = at
            while is_space(at[0]):
                at += 1
            if at[0] == c'=':
                at = self._value(at + 1, &value)
            if wanted:
                self._record_attribute(name, value)

    cdef inline Text _value(self, Text at, Span* value) noexcept:
        while is_space(at[0]):
            at += 1
        if at[0] == c'"' or at[0] == c"'":
            value[0] = Span(at + 1, find_byte(at + 1, self._end, at[0]))
            return min(value.end + 1, self._end)
        value.start = at
        while at < self._end and not (is_space(at[0]) or at[0] == c'>'):
            at += 1
        value.end = at
        return at

    cdef inline int _record_attribute(self, Span name, Span value) except -1:
        """Note an attribute that the scan itself needs, and list it if a later step reads it."""
        cdef uint64_t hashed = hash_lower(name.start, name.end)
        if equals(name.start, name.end, "type"):
            self._type = value
        elif equals(name.start, name.end, "media"):
            self._media = value
        elif equals(name.start, name.end, "rel"):
            self._rel = value
        elif equals(name.start, name.end, "name") or equals(name.start, name.end, "property"):
            self._name = value
        if not (self._keep_all or self._formulas or _USED_ATTRIBUTES.find(hashed) >= 0):
            return 0
        if self._attribute_list.size - self._offset + (value.end - name.start) > _LONGEST_ATTRIBUTES:
            return 0
        while name.start < name.end:
            self._attribute_list.put(lower(name.start[0]))
            name.start += 1
        self._attribute_list.put(0)
        self._attribute_list.extend(value.start, value.end)
        return self._attribute_list.put(0)

    cdef Text _raw_text(self, Tag tag, Span name, Text start, Py_ssize_t tag_start) except NULL:
        """Read the content and end tag of an element that holds no tags. Its start tag is at `tag_start`."""
        cdef Text end = self._end if tag == PLAINTEXT else self._raw_text_end(tag, name, start)
        if tag == TITLE:
            self._escape(start, end, False)
            self._out.write("</title>")
        elif tag == XMP or tag == PLAINTEXT:
            self._escape(start, end, True)
            self._out.write("</pre>")
        elif tag == SCRIPT and self._is_kept_script(start, end):
            self._out.extend(start, end)
            self._out.write("</script>")
        elif tag == IFRAME or tag == TEXTAREA:
            self._out.size -= 1
            self._out.write(" />")
        else:
            self._out.size = tag_start
        if tag == STYLE:
            self.sheets.append((start[: end - start], not self._inert and self._is_for_screens()))
        return end if end == self._end else self._attributes(self._name_end(end + 2), False)

    cdef Text _raw_text_end(self, Tag tag, Span name, Text at) noexcept:
        """Find the end tag. A script may write a whole script from inside a comment."""
        cdef Text in_comment = NULL  # how far an open comment is known to reach
        cdef bint nested = False, is_end
        while True:
            at = find_byte(at, self._end, c'<')
            if at == self._end:
                return at
            is_end = at[1] == c'/'
            if self._is_name(at + 1 + is_end, name):
                in_comment = at if in_comment and not contains(in_comment, at, "-->") else NULL
                if is_end and not (nested and in_comment):
                    return at
                nested = in_comment and not is_end
            elif tag == SCRIPT and starts_with(at, self._end, "<!--"):
                in_comment = at
            at += 1

    cdef inline bint _is_name(self, Text at, Span name) noexcept:
        """Whether the tag name at `at` is `name`, in any case."""
        while name.start < name.end:
            if lower(at[0]) != lower(name.start[0]):
                return False
            at += 1
            name.start += 1
        return is_space(at[0]) or at[0] == c'/' or at[0] == c'>'

    cdef bint _is_kept_script(self, Text start, Text end) noexcept:
        cdef bint wanted = starts_with(self._type.start, self._type.end, "math/") or (
            self._keep_all and contains(self._type.start, self._type.end, "json")
        )
        return wanted and not contains(start, end, "<!--")  # which could hide the end tag

    cdef bint _is_for_screens(self) noexcept:
        cdef Text start = self._media.start, end = self._media.end
        return start == end or equals(start, end, "all") or equals(start, end, "screen")

    cdef int _escape(self, Text at, Text end, bint ampersands) except -1:
        while at < end:
            if at[0] == c'<':
                self._out.write("&lt;")
            elif at[0] == c'&' and ampersands:
                self._out.write("&amp;")
            else:
                self._out.put(at[0])
            at += 1
        return 0

    cdef Text _skip_svg(self, Text at, bint kept) except NULL:
        """Skip an <svg>'s content. One that is `kept` keeps its title. An HTML tag ends one left open."""
        cdef Py_ssize_t open_svgs = 1, foreign_objects = 0, step
        cdef bint has_title = not kept
        cdef Text bracket, name
        cdef Tag tag
        while open_svgs:
            at = bracket = find_byte(at, self._end, c'<')
            if at == self._end:
                break
            name = at + 1 + (at[1] == c'/')
            if not is_letter(name[0]):
                at = self._skip_comment(at) if at[1] == c'!' else at + 1
                continue
            at = self._name_end(name)
            tag = tag_named(name, at)
            if not foreign_objects and (TRAITS[<int>tag] & BLOCK_LEVEL or tag == SPAN):
                at = bracket
                break
            at = self._attributes(at, False)
            step = -1 if bracket[1] == c'/' else not self._self_closed
            if tag == SVG:
                open_svgs += step
            elif tag == FOREIGNOBJECT:
                foreign_objects = max(foreign_objects + step, 0)
            elif tag == TITLE and step == 1 and not has_title:
                has_title = True
                self._out.extend(at, find_byte(at, self._end, c'<'))
        if kept:
            self._out.write("</svg>")
        return at
