from .page import Box, Style

class Word:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    style: Style
    space_after: bool
    def __init__(
        self,
        text: str,
        left: float,
        right: float,
        baseline: float,
        size: float,
        style: Style,
        space_after: bool = True,
    ) -> None: ...

class Line:
    words: list[Word]
    text: str
    left: float
    top: float
    right: float
    bottom: float
    baseline: float
    size: float
    style: Style
    style_share: float
    right_to_left: bool
    def __init__(self, words: list[Word]) -> None: ...
    def split(self, gap: float) -> list[Line]: ...

def flatten_formulas(words: list[Word], horizontals: list[Box]) -> tuple[list[Word], list[Box]]: ...
def build_lines(words: list[Word], gap: float = 0.75) -> list[Line]: ...
