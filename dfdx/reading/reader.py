"""Passes over the user's rows."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError, warn
from dfdx.frames.source import Batch, Source
from dfdx.reading.audit import Audit, merge_audits
from dfdx.reading.outcome import verify_coding
from dfdx.reading.rows import Roles, Rows

T = TypeVar("T")


class Reader:
    """Runs kernels on every batch. It audits the first pass, and holds later ones to it.

    `missing` is "drop", "raise", or "quiet" where the caller reports missing rows itself.
    """

    def __init__(self, source: Source, roles: Roles, missing: str) -> None:
        self.source = source.select(roles.names)
        self.roles = roles
        self.missing = missing
        self.audit: Audit | None = None
        self.rows: Rows | None = None  # all of them, if they are in memory

    def fold(
        self, kernel: Callable[[Rows], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        if self.rows is not None:
            return kernel(self.rows)
        # What the workers of a cluster receive must not refer to the frame.
        roles, local = self.roles, None if self.source.distributed else self

        def run(batch: Batch) -> tuple[T, Audit]:
            with np.errstate(all="ignore"):
                if local and batch is local.source.whole:
                    rows, audit = roles.decode(batch, whole=True)
                    local._accept(audit)  # noqa: SLF001
                    local.rows = rows
                else:
                    rows, audit = roles.decode(batch)
                return kernel(rows), audit

        def join(parts: list[tuple[T, Audit]]) -> tuple[T, Audit]:
            with np.errstate(all="ignore"):
                return merge([part for part, _ in parts]), merge_audits([a for _, a in parts])

        result, audit = self.source.fold(run, join, grows)
        self._accept(audit)
        return result

    def _accept(self, audit: Audit) -> None:
        if self.audit is not None:
            if audit.totals != self.audit.totals:
                raise rows_changed()
            return
        if self.roles.trials is None:
            verify_coding(self.roles.outcome, self.roles.event, audit.outcomes)
        audit.raise_faults()
        if audit.totals["subjects"] > limits.SUBJECTS:
            raise DfdxError(
                f"freq= and trials= add up to more than the limit of {limits.SUBJECTS:,} subjects."
            )
        if audit.missing and self.missing == "raise":
            raise DfdxError(
                f"Found {audit.missing_rows()}. Fill them, or use missing='drop' to leave them out."
            )
        if audit.missing and self.missing == "drop":
            warn(f"Left out {audit.missing_rows()}. Fill or filter them to silence this warning.")
        self.audit = audit

    @property
    def size_limit(self) -> int | None:
        """The most values that a merged result may hold."""
        return limits.DRIVER_VALUES if self.source.distributed else None


def rows_changed() -> DfdxError:
    return DfdxError(
        "The frame gave different rows when it was read again, so the result would be wrong. "
        "Seed any sampling in its plan, or collect or save it first."
    )
