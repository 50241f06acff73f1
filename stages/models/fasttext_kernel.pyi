class Matrix:
    rows: int
    width: int
    quantised: bool
    def __init__(
        self,
        rows: int,
        width: int,
        cells: memoryview,
        span: int = 0,
        centroids: memoryview | None = None,
        norm_codes: memoryview | None = None,
        norms: memoryview | None = None,
    ) -> None: ...
    def decoded(self) -> Matrix: ...
    def projected(self, other: Matrix) -> Matrix: ...

class Vocabulary:
    words: int
    size: int
    def __init__(self, entries: memoryview, words: int) -> None: ...
    def prune(self, pairs: memoryview) -> None: ...

class Embedding:
    def __init__(
        self,
        vocabulary: Vocabulary,
        rows: Matrix,
        *,
        buckets: int,
        min_chars: int,
        max_chars: int,
        word_ngrams: int,
        cache_bytes: int,
    ) -> None: ...

class Predictor:
    def __init__(
        self, embedding: Embedding, outputs: Matrix | None, exclusive: bool, tree: list[int] | None
    ) -> None: ...
    def probabilities(self, text: str) -> list[float]: ...
    def top(self, text: str, count: int) -> list[tuple[int, float]]: ...
