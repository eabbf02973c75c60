"""The largest inputs that are taken. Checking them loads no model."""

from collections.abc import Iterable

from helpers.words import words_of

MAX_WORDS = 100_000
MAX_CHARACTERS = 5_000_000
MAX_FILE_BYTES = 100_000_000
FOREIGN = 0.45  # with a larger share of its letters in unknown words, a file is hardly English


def check_text(text: str, where: str) -> None:
    """Refuse a text that is too long, or that no tokenizer takes. `where` starts the message."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{where} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    if (words := len(text.split())) > MAX_WORDS:
        raise ValueError(f"{where} has {words:,} words, and the limit is {MAX_WORDS:,}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{where} holds a broken character, {text[error.start]!a}.") from error


def check_texts(texts: Iterable[str]) -> None:
    """Refuse the first text that is blank, or that `check_text` refuses."""
    for position, words in enumerate(words_of(texts)):
        check_text(" ".join(words), f"The text at position {position}")
