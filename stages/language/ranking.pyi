from .language_codes import Language

def ranking_of(
    guesses: list[tuple[int, float]], languages: list[Language], rename: dict[str, Language], count: int
) -> list[tuple[Language, float]]: ...
