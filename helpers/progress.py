"""One kind of progress bar. TQDM_DISABLE=1 turns it off."""

import os

from tqdm import tqdm


def progress(task: str, unit: str, total: int | None = None) -> tqdm:
    """A bar that appears only for slow work, and leaves nothing behind."""
    off = bool(os.environ.get("TQDM_DISABLE"))  # tqdm reads this only when it is imported
    # All bars share one line, because notebooks cannot move the cursor up.
    return tqdm(desc=task, unit=unit, total=total, delay=3, leave=False, position=0, disable=off)
