"""The stage and the recipe, on files as a user would give them."""

import psutil
import pytest

import shardrun
from pdf_support import PASSWORD, PROSE, WHOLE_PAGE_IMAGE, docx, odt, paragraph, pdf, rule, scan, text, zipped
from shardrun import Doc, UsageError
from shardrun.api import payload
from shardrun.stages import exact_dedup, extract_document, pii
from shardrun.stages.documents.tessdata import models_for
from support import cli, read_records

PAGE = paragraph(72, 200)
# The glyphs' names are made up, so nothing says which characters they are.
NO_ENCODING = f"/Encoding << /Differences [65 {' '.join(f'/g{code}' for code in range(26))}] >>"

needs_tesseract = pytest.mark.skipif(
    not models_for("eng"), reason="needs the ocr extra and Tesseract's eng model"
)


@pytest.fixture
def extract(tmp_path):
    """Gives a file's finding, and the name of the rule that drops it."""

    def run(content, stage=None, name="file.pdf"):
        (tmp_path / name).write_bytes(content)
        (doc,) = shardrun.read(tmp_path / name, payloads=True)
        assert payload(doc) == content
        stage = (stage or extract_document(ocr=False)).ready()
        finding = stage.measure(doc)
        assert sum(chars for _, chars in finding.edits.values()) == -len(finding.text)
        failed = stage.first_failure(finding)
        return finding, failed and failed.rule.name

    return run


def test_text_passes_through():
    doc = Doc("1", "test", "Plain words.")
    assert list(extract_document()([doc])) == [doc]


def test_each_bad_file_costs_only_itself(extract):
    stage = extract_document(ocr=False, max_pages=3, max_memory_mb=512, page_seconds=1)
    for content, cause in [
        (pdf(PAGE, trailer=PASSWORD), "encrypted"),
        (pdf(PAGE)[:-400], "truncated"),
        (b"%PDF-1.4\nnothing\n%%EOF", "damaged"),
        (b"<html>Not found</html>", "damaged"),
        (b"", "damaged"),
        (pdf(*[PAGE] * 4), "too_many_pages"),
        (pdf([]), "no_text"),
        (pdf([WHOLE_PAGE_IMAGE]), "scan_needs_ocr_extra"),
        (pdf(paragraph(72, 200, PROSE.upper()), font_entries=NO_ENCODING), "broken_font_encoding"),
        (pdf(b"q Q " * 15_000_000), "too_slow"),
    ]:
        assert extract(content, stage)[1] == cause
        finding, failed = extract(pdf(PAGE), stage)
        assert (finding.text, failed) == (PROSE, None)


def test_a_corrupt_page_is_not_taken_for_a_blank_or_a_short_one(extract):
    whole, stage = pdf(PAGE, PAGE), extract_document(ocr=False)
    start, end = whole.rindex(b">>\nstream\n") + 10, whole.rindex(b"\nendstream")
    for at in (start, start + 10, (start + end) // 2):
        assert extract(whole[:at] + bytes(8) + whole[at + 8 :], stage)[1] == "damaged"
    without_checksum = whole[: end - 4] + b"\n" * 4 + whole[end:]
    assert extract(without_checksum, stage)[0].text == extract(whole, stage)[0].text != ""


def test_a_pdf_may_be_larger_than_a_line(tmp_path):
    for name, mib in {"a.pdf": 2, "b.pdf": 2, "c.pdf": 9}.items():
        (tmp_path / "in").mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_bytes(pdf(PAGE) + bytes(mib << 20))
    stages = [extract_document(ocr=False)]
    funnel = shardrun.run(tmp_path / "in", tmp_path / "out", stages, max_line_mib=1, progress=False)
    assert (funnel.kept.docs, funnel.rejected.reasons) == (2, {"too_long": 1})


def test_read_yields_no_empty_texts_unasked(tmp_path, capsys):
    (tmp_path / "a.pdf").write_bytes(pdf(PAGE))
    with pytest.raises(UsageError, match="payloads=True"):
        shardrun.read(tmp_path)
    (tmp_path / "b.md").write_text("A note.")
    assert [doc.text for doc in shardrun.read(tmp_path)] == ["A note."]
    assert "a.pdf" in capsys.readouterr().err
    extracted = extract_document(ocr=False)(shardrun.read(tmp_path, payloads=True))
    assert [doc.text for doc in extracted] == [PROSE, "A note."]


@pytest.mark.heavy
def test_a_file_that_unpacks_past_the_memory_cap(extract):
    stage = extract_document(ocr=False, max_memory_mb=512)
    finding, failed = extract(pdf(b" " * (600 << 20)), stage)
    assert (failed, finding.detail) == ("too_large", {"cause": "the file needs over 512 MB of memory"})
    assert extract(pdf(PAGE), stage)[0].text == PROSE


def test_time_is_limited_by_the_page(extract):
    finding, failed = extract(
        pdf(*[b"q Q " * 100_000 + "\n".join(PAGE).encode()] * 40), extract_document(page_seconds=0.3)
    )
    assert (failed, finding.notes) == (None, {"pages": 40})


def test_a_reader_that_is_killed_between_files_costs_none(extract):
    before = set(psutil.Process().children())
    extract(pdf(PAGE), stage := extract_document(ocr=False))
    (child,) = set(psutil.Process().children()) - before
    child.kill()
    assert extract(pdf(PAGE), stage)[0].text == PROSE


def test_a_scanned_cover_is_counted_and_costs_nothing(extract):
    finding, failed = extract(pdf([WHOLE_PAGE_IMAGE], PAGE, PAGE))
    assert (failed, finding.notes) == (None, {"pages": 3, "unread_pages": 1})


@needs_tesseract
@pytest.mark.parametrize("rotation", [0, 180])
def test_a_scan_is_read_and_its_confidence_recorded(extract, rotation):
    finding, failed = extract(scan(PAGE, rotation=rotation), extract_document(ocr_dpi=200))
    assert (finding.text, failed) == (PROSE, None)
    assert finding.notes["ocr_pages"] == 1 and finding.notes["ocr_confidence"] > 0.9


@needs_tesseract
def test_poor_lines_are_counted_and_poor_scans_dropped(extract):
    finding, failed = extract(
        scan(PAGE), extract_document(ocr_dpi=150, min_line_confidence=1, min_ocr_confidence=1)
    )
    assert (finding.text, finding.edits["poor_ocr_lines"][0], failed) == ("", len(PAGE), "poor_ocr")


def test_a_language_that_is_asked_for_must_be_there():
    with pytest.raises(UsageError, match=r"no model for 'klingon'|'ocr' extra"):
        extract_document(ocr_language="klingon").prepare()


def annotated(operators, *annotations, catalog="/AcroForm << /Fields [] >>"):
    """An annotation is its left, its top and its entries."""
    entries = "".join(
        f"<< /Type /Annot /Rect [{x} {778 - y} {x + 150} {792 - y}] /T (f{x}_{y}) {rest} >>"
        for x, y, rest in annotations
    )
    return pdf(operators, page_entries=f"/Annots [{entries}]", catalog=catalog)


TYPED, TICKED = "/Subtype /Widget /FT /Tx", "/Subtype /Widget /FT /Btn /AP << /N << /Yes 3 0 R >> >>"


@pytest.mark.parametrize(
    ("entries", "shown"),
    [
        (f"{TYPED} /V (Ada Lovelace)", "Ada Lovelace"),
        (f"{TYPED} /V <FEFF{'Жанна 李'.encode('utf-16-be').hex()}>", "Жанна 李"),
        (f"{TYPED} /Ff 4096 /V ({PROSE}\\r{PROSE})", f"{PROSE} {PROSE}"),
        ("/Subtype /Widget /Parent << /T (name) /FT /Tx /V (Ada) >>", "Ada"),
        ("/Subtype /Widget /FT /Ch /Ff 131072 /Opt [[(d) (Germany)] [(f) (France)]] /V (f)", "France"),
        (f"{TICKED} /V /Yes /AS /Yes", "[x]"),
        (f"{TICKED} /V /Off /AS /Off", "[ ]"),
        ("/Subtype /FreeText /Contents (Ada)", "Ada"),
        (TYPED, ""),
        (f"{TYPED} /Ff 8192 /V (a password)", ""),
        (f"{TYPED} /F 2 /V (hidden)", ""),
        ("/Subtype /Link /Contents (a link's description)", ""),
    ],
)
def test_a_field_s_value_stands_beside_its_label(extract, entries, shown):
    content = annotated([text(72, 200, "Answer:"), text(72, 240, "Signed.")], (110, 190, entries))
    finding, _ = extract(content)
    assert finding.text == f"Answer: {shown}".strip() + "\n\nSigned."
    assert list(finding.edits) == ["extracted_text"]


def test_fields_of_a_page_that_was_copied_out_of_its_form(extract):
    fields = (72, 200, f"{TYPED} /V (Ada)"), (72, 240, f"{TYPED} /Ff 8192 /V (a password)")
    assert extract(annotated([], *fields, catalog=""))[0].text == "Ada"


def test_a_form_s_boxes_are_not_taken_for_a_chart(extract):
    heights = range(200, 440, 20)
    boxes = [rule(72, y, 222, y) for y in (*heights, 440)] + [rule(x, 200, x, 440) for x in (72, 222)]
    content = annotated(boxes, *((72, y + 3, f"{TYPED} /V ({y})") for y in heights))
    assert extract(content)[0].text.split() == list(map(str, heights))


def test_comments_are_counted_or_kept(extract):
    comment = "/Contents (Is this so?)"
    content = annotated(PAGE, (9, 9, f"/Subtype /Text {comment}"), (9, 9, f"/Subtype /Popup {comment}"))
    finding, _ = extract(content)
    assert (finding.text, finding.edits["pdf_comments"]) == (PROSE, (1, 11))
    finding, _ = extract(content, extract_document(ocr=False, off=["pdf_comments"]))
    assert finding.text == f"{PROSE}\n\nIs this so?"


def test_office_files(extract):
    stage = extract_document(ocr=False)  # one child process reads them all
    assert extract(docx("One.", "Two_*."), stage, "a.docx")[0].text == "One.\n\nTwo_*."
    items = "".join(f"<text:list-item><text:p>{item}</text:p></text:list-item>" for item in "ab")
    assert (
        extract(odt("Title", f"<text:list>{items}</text:list>"), stage, "a.odt")[0].text
        == "# Title\n\n- a\n- b"
    )
    for name in ("a.docx", "a.pptx", "a.odt", "a.epub"):
        assert extract(zipped({"other": "x"}), stage, name)[1] == "damaged"


def test_text_that_word_hides_is_left_out(extract):
    def run(words, properties=""):
        return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{words}</w:t></w:r>"

    styles = (
        '<w:style w:styleId="Quiet"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="Quieter"><w:basedOn w:val="Quiet"/></w:style>'
    )
    content = docx(
        run("A") + run("b", "<w:vanish/>") + run("c", '<w:rStyle w:val="Quieter"/>'),
        '<w:pPr><w:pStyle w:val="Quiet"/></w:pPr>' + run("d") + run("E", '<w:vanish w:val="0"/>'),
        "<w:pPr><w:rPr><w:vanish/></w:rPr></w:pPr>" + run("F"),  # hides only the paragraph's mark
        "<w:del><w:r><w:delText>g</w:delText></w:r></w:del>" + f"<w:ins>{run('H')}</w:ins>",
        styles=styles,
    )
    assert extract(content, name="a.docx")[0].text.split() == ["A", "E", "F", "H"]


def test_comments_and_hidden_sections_of_an_odt_file_are_left_out(extract):
    body = (
        "<text:p>One<office:annotation><text:p>Really?</text:p></office:annotation> two.</text:p>"
        '<text:section text:display="none"><text:p>Draft</text:p></text:section>'
    )
    assert extract(odt("Title", body), name="a.odt")[0].text == "# Title\n\nOne two."


@pytest.mark.parametrize("stage", [exact_dedup, pii])
def test_a_stage_that_would_see_only_empty_texts_is_refused(tmp_path, stage):
    (tmp_path / "a.pdf").write_bytes(pdf(PAGE))
    with pytest.raises(UsageError, match="Put extract_document first"):
        shardrun.run(tmp_path / "a.pdf", tmp_path / "out", [stage(), extract_document()])


def test_the_recipe_on_a_library(tmp_path):
    (library := tmp_path / "library").mkdir()
    files = {
        "a.pdf": pdf([*PAGE, text(72, 400, "Write to jo@harbour.org today.")]),
        "copy of a.PDF": pdf([*PAGE, text(72, 400, "Write to jo@harbour.org today.")]),
        "a.docx": docx("Kurz und gut."),
        "locked.pdf": pdf(PAGE, trailer=PASSWORD),
        "notes.md": "# 笔记\n".encode(),
        "rows.csv": b"text\nA row.\n",
        "photo.jpg": b"\xff\xd8",
    }
    for name, content in files.items():
        (library / name).write_bytes(content)
    result = cli("run", library, "-o", tmp_path / "out", "--recipe", "documents")
    records = read_records(*sorted((tmp_path / "out" / "data").iterdir()))
    assert {record.get("id"): record["text"] for record in records} == {
        "a.docx": "Kurz und gut.",
        "a.pdf": PROSE + "\n\nWrite to |||EMAIL_ADDRESS||| today.",
        "notes.md": "# 笔记",
        None: "A row.",
    }
    assert "encrypted" in result.stdout and "photo.jpg" in result.stderr
    cli("verify", tmp_path / "out")


def test_explain_extracts_a_pdf_or_names_the_recipe_that_does(tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(pdf(PAGE))
    assert f"Kept, with {len(PROSE)} characters" in cli("explain", path, "--recipe", "documents").stdout
    assert "--recipe documents" in cli("explain", path, status=2).stderr


def test_pdfs_in_a_crawl(tmp_path):
    def response(name, body):
        http = b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n" + body
        head = (
            f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:{name}>\r\n"
            f"WARC-Target-URI: https://example.org/{name}\r\n"
            f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(http)}\r\n\r\n"
        )
        return head.encode() + http + b"\r\n\r\n"

    (tmp_path / "a.warc").write_bytes(response("whole", pdf(PAGE)) + response("cut", pdf(PAGE)[:-400]))
    result = cli("run", tmp_path / "a.warc", "-o", tmp_path / "out", "--recipe", "documents")
    (record,) = read_records(*(tmp_path / "out" / "data").iterdir())
    assert (record["url"], record["text"]) == ("https://example.org/whole", PROSE)
    assert "truncated" in result.stdout
