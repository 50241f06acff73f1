from collections.abc import Callable

BLANK: int
SYMBOL: int
SEPARATOR: int
DASH: int

class OddLines:
    def __init__(self, flags_of: Callable[[str], int]) -> None: ...
    def find(self, text: str, min_chars: int, max_symbol_share: float) -> dict[int, tuple[int, int]]: ...
