# A page's ruled lines, shading, drawings and images. Boxes are (left, top, right, bottom), with y turned down.

cdef double THIN = 3  # a filled rectangle that is thinner is a ruled line
cdef double SHORT = 2.2  # no ruled line is shorter
cdef double SKEW = 0.5  # how far a ruled line's ends may be from level
cdef enum:
    MAX_FORM_DEPTH = 32
    MAX_DRAWINGS = 128
    MAX_CLIP_SEGMENTS = 32
    MAX_RULED_SEGMENTS = 2000  # a longer path is a drawing

cdef struct Extent:
    double left, top, right, bottom

cdef Extent NOWHERE = Extent(INFINITY, INFINITY, -INFINITY, -INFINITY)
cdef Extent EVERYWHERE = Extent(-INFINITY, -INFINITY, INFINITY, INFINITY)


cdef inline void include_point(Extent* box, double x, double y) noexcept:
    box.left, box.right = min(box.left, x), max(box.right, x)
    box.top, box.bottom = min(box.top, y), max(box.bottom, y)


cdef inline Extent overlap(Extent a, Extent b) noexcept:
    return Extent(max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom))


cdef inline bint is_empty(Extent box) noexcept:
    return box.left > box.right or box.top > box.bottom


cdef Extent clipped(Extent clip, Handle item, Matrix m) noexcept:
    """The part of `clip` that lies within the bounds of the object's own clipping paths."""
    cdef Handle paths = api.FPDFPageObj_GetClipPath(item)
    cdef float x = 0, y = 0
    cdef int path, count, index
    cdef Extent box
    for path in range(api.FPDFClipPath_CountPaths(paths) if paths != NULL else 0):
        box, count = NOWHERE, api.FPDFClipPath_CountPathSegments(paths, path)
        if 0 < count <= MAX_CLIP_SEGMENTS:
            for index in range(count):
                api.FPDFPathSegment_GetPoint(api.FPDFClipPath_GetPathSegment(paths, path, index), &x, &y)
                include_point(&box, x * m.a + y * m.c + m.e, x * m.b + y * m.d + m.f)
            clip = overlap(clip, box)
    return clip


cdef inline Matrix product(Matrix m, Matrix n) noexcept:
    return Matrix(
        m.a * n.a + m.b * n.c, m.a * n.b + m.b * n.d,
        m.c * n.a + m.d * n.c, m.c * n.b + m.d * n.d,
        m.e * n.a + m.f * n.c + n.e, m.e * n.b + m.f * n.d + n.f,
    )


cdef inline tuple edges(Extent box):
    return box.left, box.top, box.right, box.bottom


cdef enum:
    TRANSPARENT = -1


cdef int color_of(Color getter, Handle item) noexcept:
    """0xRRGGBB, or TRANSPARENT. Patterns count as black."""
    cdef unsigned red = 0, green = 0, blue = 0, alpha = 255
    getter(item, &red, &green, &blue, &alpha)
    return TRANSPARENT if alpha == 0 else (red & 255) << 16 | (green & 255) << 8 | blue & 255


cdef inline bint is_white(int color) noexcept:
    return color & 0xF8F8F8 == 0xF8F8F8


cdef class Graphics:
    """All that a page draws but text."""

    cdef readonly list rules, shades, images
    cdef list backgrounds  # the boxes on which white text can be seen
    cdef dict clips  # for each text object that is partly clipped away, the box in which it shows
    cdef Extent clusters[MAX_DRAWINGS]
    cdef int strokes[MAX_DRAWINGS]
    cdef int cluster_count

    def __init__(self, page):
        cdef Handle handle = address(page)
        self.rules, self.shades, self.images, self.backgrounds = [], [], [], []
        self.clips = {}
        for index in range(api.FPDFPage_CountObjects(handle)):
            self.add(api.FPDFPage_GetObject(handle, index), Matrix(1, 0, 0, -1, 0, 0), EVERYWHERE, 0)

    @property
    def drawings(self):
        # A box with round corners has fewer strokes.
        return [edges(self.clusters[at]) for at in range(self.cluster_count) if self.strokes[at] >= 30]

    cdef add(self, Handle item, Matrix outer, Extent clip, int depth):
        cdef int kind = api.FPDFPageObj_GetType(item), index
        cdef Matrix own = Matrix(1, 0, 0, 1, 0, 0)
        cdef Extent box = self.bounds(item, outer), shown
        clip = clipped(clip, item, outer)
        shown = overlap(box, clip)
        if kind == TEXT_OBJECT:
            if shown.left > box.left or shown.top > box.top or shown.right < box.right or shown.bottom < box.bottom:
                self.clips[<size_t>item] = edges(clip)
        elif kind == PATH_OBJECT and not is_empty(shown):
            api.FPDFPageObj_GetMatrix(item, &own)
            self.add_path(item, product(own, outer), shown)
        elif kind == FORM_OBJECT and depth < MAX_FORM_DEPTH:
            api.FPDFPageObj_GetMatrix(item, &own)
            for index in range(api.FPDFFormObj_CountObjects(item)):
                self.add(api.FPDFFormObj_GetObject(item, index), product(own, outer), clip, depth + 1)
        elif (kind == IMAGE_OBJECT or kind == SHADING_OBJECT) and not is_empty(shown):
            self.backgrounds.append(edges(shown))
            if kind == IMAGE_OBJECT:
                self.images.append(edges(shown))
                if min(box.right - box.left, box.bottom - box.top) < THIN:
                    self.rules.append(edges(shown))

    cdef Extent bounds(self, Handle item, Matrix m) noexcept:
        cdef float left = 0, bottom = 0, right = 0, top = 0
        cdef Extent box = NOWHERE
        api.FPDFPageObj_GetBounds(item, &left, &bottom, &right, &top)
        include_point(&box, left * m.a + top * m.c + m.e, left * m.b + top * m.d + m.f)
        include_point(&box, right * m.a + bottom * m.c + m.e, right * m.b + bottom * m.d + m.f)
        return box

    cdef add_path(self, Handle path, Matrix m, Extent bounds):
        cdef int filled = 0, stroked = 0, count = api.FPDFPath_CountSegments(path), index, kind, bends = 0
        cdef float own_x = 0, own_y = 0
        cdef double x, y, last_x = 0, last_y = 0
        cdef Extent part = NOWHERE
        cdef Handle segment
        api.FPDFPath_GetDrawMode(path, &filled, &stroked)
        cdef int fill = color_of(api.FPDFPageObj_GetFillColor, path) if filled else TRANSPARENT
        stroked = stroked and color_of(api.FPDFPageObj_GetStrokeColor, path) != TRANSPARENT
        if not is_white(fill) or stroked:
            self.backgrounds.append(edges(bounds))
        if count > MAX_RULED_SEGMENTS:
            return self.add_drawing(bounds, count)
        cdef list rules = [], filled_parts = []
        for index in range(count):
            segment = api.FPDFPath_GetPathSegment(path, index)
            kind = api.FPDFPathSegment_GetType(segment)
            api.FPDFPathSegment_GetPoint(segment, &own_x, &own_y)
            x, y = own_x * m.a + own_y * m.c + m.e, own_x * m.b + own_y * m.d + m.f
            if kind == MOVE_SEGMENT:
                if index and not bends and fill != TRANSPARENT:
                    filled_parts.append(edges(part))
                part = NOWHERE
            elif kind == CURVE_SEGMENT or min(fabs(x - last_x), fabs(y - last_y)) > SKEW:
                bends += 1
            elif stroked and not bends and max(fabs(x - last_x), fabs(y - last_y)) > SHORT:
                rules.append((min(x, last_x), min(y, last_y), max(x, last_x), max(y, last_y)))
            include_point(&part, x, y)
            last_x, last_y = x, y
        if bends and min(bounds.right - bounds.left, bounds.bottom - bounds.top) >= THIN:
            return self.add_drawing(bounds, bends)
        if count and fill != TRANSPARENT:
            filled_parts.append(edges(part))
        self.rules += rules
        for box in filled_parts:
            # Some writers draw a box by filling the whole page through a clip.
            part = overlap(Extent(box[0], box[1], box[2], box[3]), bounds)
            if is_empty(part):
                continue
            if min(part.right - part.left, part.bottom - part.top) < THIN:
                if max(part.right - part.left, part.bottom - part.top) > SHORT:
                    self.rules.append(edges(part))
            elif not is_white(fill):
                self.shades.append(edges(part))

    cdef add_drawing(self, Extent box, int strokes):
        """Merge the box with every cluster that it comes near."""
        cdef int at = 0
        cdef Extent other
        while at < self.cluster_count:
            other = self.clusters[at]
            if max(other.left - box.right, box.left - other.right, other.top - box.bottom, box.top - other.bottom) > 8:
                at += 1
                continue
            include_point(&box, other.left, other.top)
            include_point(&box, other.right, other.bottom)
            strokes = min(strokes + self.strokes[at], 1 << 20)
            self.cluster_count -= 1
            self.clusters[at], self.strokes[at] = self.clusters[self.cluster_count], self.strokes[self.cluster_count]
        if self.cluster_count < MAX_DRAWINGS:
            self.clusters[self.cluster_count], self.strokes[self.cluster_count] = box, min(strokes, 1 << 20)
            self.cluster_count += 1
