"""Which encoding a file's text has."""

# A few names among numbers show no language. Given a free choice, chardet reads `café` as Thai.
_USUAL = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def encoding_of(content: bytes, *others: str) -> str:
    """Unicode, Windows-1252 or one of `others`."""
    import chardet  # It takes a while to load.

    found = chardet.detect(content, include_encodings=_USUAL + others, max_bytes=len(content) + 1)
    # It names none for bytes that are no text. What follows ASCII is most likely UTF-8.
    return (found["encoding"] or "ascii").lower().replace("ascii", "utf-8")
