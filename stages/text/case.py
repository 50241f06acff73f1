"""Lower-casing by table, with the same result as `str.lower`."""

from .translation import Translation


def lower_case(char: str) -> str:
    """A character's lower case, as one character. See `with_odd_capitals_lowered`."""
    return char.lower()[0]


def with_odd_capitals_lowered(text: str) -> str:
    """The text, ready for `lower_case`. Σ has two lower cases, and that of İ is two characters."""
    return text.lower() if "Σ" in text or "İ" in text else text


_lowered = Translation(lower_case)


def lowered(text: str) -> str:
    """`text.lower()`, which is slow unless the text is ASCII."""
    return text.lower() if text.isascii() else _lowered(with_odd_capitals_lowered(text))
