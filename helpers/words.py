"""Words, as every splitter, classifier and search counts them: separated by white space."""

from collections.abc import Iterable


def words_of(texts: Iterable[str]) -> list[list[str]]:
    """The words of each text. A blank text is an error that names its position."""
    if isinstance(texts, str):
        raise TypeError("Expected a list of texts, not one string: write [text].")
    result = []
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"The text at position {position} is {type(text).__name__}, not str.")
        result.append(text.split())
        if not result[-1]:
            raise ValueError(f"The text at position {position} is blank.")
    return result
