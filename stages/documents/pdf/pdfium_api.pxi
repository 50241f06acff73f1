# The functions of PDFium's public C interface that are called for each character or path.
# Their addresses come from pypdfium2's bindings, so building needs neither PDFium nor its headers.

ctypedef void* Handle

cdef struct Matrix:  # FS_MATRIX
    float a, b, c, d, e, f

cdef struct Rect:  # FS_RECTF
    float left, top, right, bottom

cdef enum:
    TEXT_OBJECT = 1
    PATH_OBJECT = 2
    IMAGE_OBJECT = 3
    SHADING_OBJECT = 4
    FORM_OBJECT = 5
    CURVE_SEGMENT = 1
    MOVE_SEGMENT = 2
    STROKED_TEXT = 1
    OUTLINED_TEXT = 2
    INVISIBLE_TEXT = 3
    CLIPPING_TEXT = 7

ctypedef int (*Number)(Handle) noexcept
ctypedef int (*NumberAt)(Handle, int) noexcept
ctypedef Handle (*HandleAt)(Handle, int) noexcept
ctypedef int (*Color)(Handle, unsigned*, unsigned*, unsigned*, unsigned*) noexcept

cdef struct Api:
    Number FPDFText_CountChars
    unsigned (*FPDFText_GetUnicode)(Handle, int) noexcept
    NumberAt FPDFText_HasUnicodeMapError
    HandleAt FPDFText_GetTextObject
    double (*FPDFText_GetFontSize)(Handle, int) noexcept
    int (*FPDFText_GetMatrix)(Handle, int, Matrix*) noexcept
    int (*FPDFText_GetLooseCharBox)(Handle, int, Rect*) noexcept
    int (*FPDFText_GetCharBox)(Handle, int, double*, double*, double*, double*) noexcept
    int (*FPDFText_GetCharOrigin)(Handle, int, double*, double*) noexcept
    unsigned long (*FPDFText_GetFontInfo)(Handle, int, void*, unsigned long, int*) noexcept
    Handle (*FPDFTextObj_GetFont)(Handle) noexcept
    Number FPDFTextObj_GetTextRenderMode
    Number FPDFPage_CountObjects
    HandleAt FPDFPage_GetObject
    Number FPDFFormObj_CountObjects
    Handle (*FPDFFormObj_GetObject)(Handle, unsigned long) noexcept
    Number FPDFPageObj_GetType
    int (*FPDFPageObj_GetMatrix)(Handle, Matrix*) noexcept
    int (*FPDFPageObj_GetBounds)(Handle, float*, float*, float*, float*) noexcept
    Color FPDFPageObj_GetFillColor
    Color FPDFPageObj_GetStrokeColor
    int (*FPDFPath_GetDrawMode)(Handle, int*, int*) noexcept
    Number FPDFPath_CountSegments
    HandleAt FPDFPath_GetPathSegment
    Number FPDFPathSegment_GetType
    int (*FPDFPathSegment_GetPoint)(Handle, float*, float*) noexcept
    Handle (*FPDFPageObj_GetClipPath)(Handle) noexcept
    Number FPDFClipPath_CountPaths
    NumberAt FPDFClipPath_CountPathSegments
    Handle (*FPDFClipPath_GetPathSegment)(Handle, int, int) noexcept

cdef Api api


cdef Handle address(pointer) except? NULL:
    return <Handle><size_t>(ctypes.cast(pointer, ctypes.c_void_p).value or 0)


cdef bind(raw):
    (<Handle*>&api.FPDFText_CountChars)[0] = address(raw.FPDFText_CountChars)
    (<Handle*>&api.FPDFText_GetUnicode)[0] = address(raw.FPDFText_GetUnicode)
    (<Handle*>&api.FPDFText_HasUnicodeMapError)[0] = address(raw.FPDFText_HasUnicodeMapError)
    (<Handle*>&api.FPDFText_GetTextObject)[0] = address(raw.FPDFText_GetTextObject)
    (<Handle*>&api.FPDFText_GetFontSize)[0] = address(raw.FPDFText_GetFontSize)
    (<Handle*>&api.FPDFText_GetMatrix)[0] = address(raw.FPDFText_GetMatrix)
    (<Handle*>&api.FPDFText_GetLooseCharBox)[0] = address(raw.FPDFText_GetLooseCharBox)
    (<Handle*>&api.FPDFText_GetCharBox)[0] = address(raw.FPDFText_GetCharBox)
    (<Handle*>&api.FPDFText_GetCharOrigin)[0] = address(raw.FPDFText_GetCharOrigin)
    (<Handle*>&api.FPDFText_GetFontInfo)[0] = address(raw.FPDFText_GetFontInfo)
    (<Handle*>&api.FPDFTextObj_GetFont)[0] = address(raw.FPDFTextObj_GetFont)
    (<Handle*>&api.FPDFTextObj_GetTextRenderMode)[0] = address(raw.FPDFTextObj_GetTextRenderMode)
    (<Handle*>&api.FPDFPage_CountObjects)[0] = address(raw.FPDFPage_CountObjects)
    (<Handle*>&api.FPDFPage_GetObject)[0] = address(raw.FPDFPage_GetObject)
    (<Handle*>&api.FPDFFormObj_CountObjects)[0] = address(raw.FPDFFormObj_CountObjects)
    (<Handle*>&api.FPDFFormObj_GetObject)[0] = address(raw.FPDFFormObj_GetObject)
    (<Handle*>&api.FPDFPageObj_GetType)[0] = address(raw.FPDFPageObj_GetType)
    (<Handle*>&api.FPDFPageObj_GetMatrix)[0] = address(raw.FPDFPageObj_GetMatrix)
    (<Handle*>&api.FPDFPageObj_GetBounds)[0] = address(raw.FPDFPageObj_GetBounds)
    (<Handle*>&api.FPDFPageObj_GetFillColor)[0] = address(raw.FPDFPageObj_GetFillColor)
    (<Handle*>&api.FPDFPageObj_GetStrokeColor)[0] = address(raw.FPDFPageObj_GetStrokeColor)
    (<Handle*>&api.FPDFPath_GetDrawMode)[0] = address(raw.FPDFPath_GetDrawMode)
    (<Handle*>&api.FPDFPath_CountSegments)[0] = address(raw.FPDFPath_CountSegments)
    (<Handle*>&api.FPDFPath_GetPathSegment)[0] = address(raw.FPDFPath_GetPathSegment)
    (<Handle*>&api.FPDFPathSegment_GetType)[0] = address(raw.FPDFPathSegment_GetType)
    (<Handle*>&api.FPDFPathSegment_GetPoint)[0] = address(raw.FPDFPathSegment_GetPoint)
    (<Handle*>&api.FPDFPageObj_GetClipPath)[0] = address(raw.FPDFPageObj_GetClipPath)
    (<Handle*>&api.FPDFClipPath_CountPaths)[0] = address(raw.FPDFClipPath_CountPaths)
    (<Handle*>&api.FPDFClipPath_CountPathSegments)[0] = address(raw.FPDFClipPath_CountPathSegments)
    (<Handle*>&api.FPDFClipPath_GetPathSegment)[0] = address(raw.FPDFClipPath_GetPathSegment)
