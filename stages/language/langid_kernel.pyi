MAX_CLASSES: int
MAX_NGRAM: int
BASE_SHIFT: int
IS_FEATURE: int
ROOT_BASE: int

class NaiveBayes:
    def __init__(
        self,
        nodes: bytes,
        weights: memoryview,
        priors: list[float],
        floors: list[float],
        step: float,
        sharpness: float,
        log_odds: list[float],
    ) -> None: ...
    def top(self, text: str, count: int) -> list[tuple[int, float]]: ...

def spread_excerpt(text: str, windows: int, chars: int) -> str: ...
def count_letters(text: str) -> tuple[int, int, int, int, int]: ...
