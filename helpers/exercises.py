"""The check under each exercise."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def check() -> Iterator[None]:
    """Run the assertions inside and print the verdict, so that "Run all" never stops here."""
    try:
        yield
    except NotImplementedError:
        print("Not started: fill in the cell above, run it, then run this check again.")
    except AssertionError as error:
        print(f"Not yet: {error}")
    except Exception as error:
        print(f"Not yet: {type(error).__name__}: {error}")
    else:
        print("Correct.")
