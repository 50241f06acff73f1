from collections.abc import Callable, Sequence

BLANK: int
SYMBOL: int
SEPARATOR: int
DASH: int

class OddLines:
    def __init__(self, role_of: Callable[[str], tuple[str, int]], phrases: Sequence[str]) -> None: ...
    def find(
        self, text: str, min_chars: int, max_symbol_share: float
    ) -> dict[int, tuple[int, int, bool, bool]]: ...
