"""Small PDFs and office files, made from what each test says is on their pages."""

import io
import textwrap
import zipfile
import zlib

FONTS = {"body": "Times-Roman", "bold": "Times-Bold", "italic": "Times-Italic", "mono": "Courier"}
PROSE = (
    "The river rises in the northern hills and runs south through a wide valley, where farmers have grown "
    "wheat and barley for many hundreds of years, until it meets the sea beside an old harbour town."
)


def text(x, y, words, font="body", size=10, before=""):
    """Drawing operators for one line. y is from the top of the page."""
    escaped = words.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
    return f"q {before} BT /{font} {size} Tf {x} {792 - y} Td ({escaped}) Tj ET Q"


def lines(x, y, rows, font="body"):
    return [text(x, y + 12 * number, row, font) for number, row in enumerate(rows)]


def paragraph(x, y, words=PROSE, width=50):
    return lines(x, y, textwrap.wrap(words, width))


def rule(left, top, right, bottom):
    return f"{left} {792 - top} m {right} {792 - bottom} l S"


def _stream(content, entries=""):
    packed = zlib.compress(content)
    return (
        f"<< {entries} /Filter /FlateDecode /Length {len(packed)} >>\nstream\n".encode()
        + packed
        + b"\nendstream"
    )


def pdf(
    *pages, image=None, trailer="", font_entries="/Encoding /WinAnsiEncoding", page_entries="", catalog=""
):
    """A page is a list of operators, or their bytes. /image is `image`: width, height and grey pixels."""
    fonts = " ".join(
        f"/{name} << /Type /Font /Subtype /Type1 /BaseFont /{base} {font_entries} >>"
        for name, base in FONTS.items()
    )
    width, height, pixels = image or (1, 1, b"\x80")
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>".encode(),
        f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] /MediaBox [0 0 612 792] "
        f"/Resources << /Font << {fonts} >> /XObject << /image 3 0 R >> >> >>".encode(),
        _stream(
            pixels,
            f"/Subtype /Image /Width {width} /Height {height} /ColorSpace /DeviceGray /BitsPerComponent 8",
        ),
    ]
    for page in pages:
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R {page_entries} >>".encode()
        )
        objects.append(_stream(page if isinstance(page, bytes) else "\n".join(page).encode("cp1252")))
    content, table = b"%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(content):010} 00000 n \n"
        content += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(content)}\n%%EOF\n"
    return content + (table + end).encode()


WHOLE_PAGE_IMAGE = "q 612 0 0 792 0 0 cm /image Do Q"
PASSWORD = (
    f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >>"
)


def scan(operators, *over, rotation=0):
    """A PDF that holds a picture of this page, and then the operators in `over`."""
    import pypdfium2

    document = pypdfium2.PdfDocument(pdf(operators))
    bitmap = document[0].render(200 / 72, rotation, grayscale=True)
    return pdf([WHOLE_PAGE_IMAGE, *over], image=(bitmap.stride, bitmap.height, bytes(bitmap.buffer)))


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, body in files.items():
            archive.writestr(zipfile.ZipInfo(name), body)
    return content.getvalue()


def docx(*paragraphs, styles=""):
    """A paragraph is its text, or its XML."""
    office = "http://schemas.openxmlformats.org"
    runs = (each if each.startswith("<") else f"<w:r><w:t>{each}</w:t></w:r>" for each in paragraphs)
    body = "".join(f"<w:p>{each}</w:p>" for each in runs)
    return zipped(
        {
            "_rels/.rels": f'<Relationships xmlns="{office}/package/2006/relationships"><Relationship Id="r" '
            f'Type="{office}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
            "</Relationships>",
            "word/document.xml": f'<w:document xmlns:w="{office}/wordprocessingml/2006/main">'
            f"<w:body>{body}</w:body></w:document>",
            "word/styles.xml": f'<w:styles xmlns:w="{office}/wordprocessingml/2006/main">{styles}</w:styles>',
        }
    )


def odt(heading, body):
    names = "urn:oasis:names:tc:opendocument:xmlns"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f'<office:document-content xmlns:office="{names}:office:1.0" '
            f'xmlns:text="{names}:text:1.0"><office:body><office:text>'
            f'<text:h text:outline-level="1">{heading}</text:h>{body}'
            "</office:text></office:body></office:document-content>",
        }
    )
