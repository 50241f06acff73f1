"""The characters of TeX's mathematical fonts, whose glyphs often have no Unicode value in a PDF."""

import re

LARGE_SYMBOLS = re.compile(r"CMEX|LMMathExtension|[tp]xex")  # sums, integrals and tall brackets
_SYMBOLS = re.compile(r"CMB?SY|LMMathSymbols|[tp]xb?sy(?![a-c])")
_LETTERS = re.compile(r"CMMI|LMMathItalic|r?[tp]xb?mi(?!a)")
_AMS_A = re.compile(r"MSAM|[tp]xb?sya")
_AMS_B = re.compile(r"MSBM|[tp]xb?syb")


def _by_code(runs: dict[int, str]) -> dict[int, int]:
    return {first + at: ord(char) for first, run in runs.items() for at, char in enumerate(run)}


_ENCODINGS = {
    LARGE_SYMBOLS: _by_code(
        {
            0x00: "()[]⌊⌋⌈⌉{}⟨⟩",
            0x0E: "/\\()()[]⌊⌋⌈⌉{}⟨⟩/\\()[]⌊⌋⌈⌉{}⟨⟩/\\/\\",
            0x44: "⟨⟩⨆⨆∮∮⨀⨀⨁⨁⨂⨂∑∏∫⋃⋂⨄⋀⋁∑∏∫⋃⋂⨄⋀⋁∐∐",
            0x68: "[]⌊⌋⌈⌉{}√√√√",
        }
    ),
    _SYMBOLS: _by_code({0x07: "∓", 0x0C: "⊙", 0x16: "⪯⪰", 0x1C: "≪≫", 0x27: "≃", 0x30: "′", 0x3E: "⊤"})
    | _by_code({0x62: "⌊⌋⌈⌉", 0x68: "⟨⟩", 0x6B: "‖"}),
    _LETTERS: _by_code({0x0F: "ϵ", 0x24: "ϖϱ", 0x3F: "⋆", 0x60: "ℓ"}),
    _AMS_A: _by_code({0x03: "□", 0x26: "≳", 0x2C: "≜", 0x2E: "≲", 0x36: "⩽", 0x3E: "⩾"}),
    _AMS_B: _by_code({0x7D: "ℏℏ"}),
}


def tex_encoding(font: str) -> dict[int, int]:
    """The code point of each glyph that PDFium can't name, by the glyph's code. Empty for other fonts."""
    return next((encoding for name, encoding in _ENCODINGS.items() if name.match(font)), {})
