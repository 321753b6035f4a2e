"""A progress bar for long work, shown only to someone who is watching."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
DELAY_SECONDS = 2.0


def tracked(items: Sequence[T], unit: str) -> Iterable[T]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if len(items) < 2 or not watched:
        return items
    from tqdm import tqdm

    return tqdm(items, desc="dfdx", unit=f" {unit}", delay=DELAY_SECONDS, leave=False)
