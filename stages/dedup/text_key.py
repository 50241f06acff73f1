from xxhash import xxh3_128_digest


def key_of(text: str) -> bytes:
    """A text's 128-bit hash."""
    return xxh3_128_digest(text.encode("utf-8", "surrogatepass"))
