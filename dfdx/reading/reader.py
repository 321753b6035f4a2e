"""Passes over the user's rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError, warn
from dfdx.frames.source import Batch, Source
from dfdx.reading.audit import Audit, merge_audits
from dfdx.reading.levels import numbers_in
from dfdx.reading.outcome import verify_coding
from dfdx.reading.rows import Roles, Rows
from dfdx.reading.values import warn_of_classes

T = TypeVar("T")


class Reader:
    """Runs kernels on every batch. It audits the first pass, and holds later ones to it.

    `missing` is "drop", "raise", or "quiet" where the caller reports missing rows itself.
    `same_as` is the audit of an earlier reader, whose columns this one also reads.
    """

    def __init__(
        self, source: Source, roles: Roles, missing: str, same_as: Audit | None = None
    ) -> None:
        self.source = source.select(roles.names)
        self.roles = roles
        self.missing = missing
        self.same_as = same_as
        self.audit: Audit | None = None
        self.rows: Rows | None = None  # all of them, if they are in memory

    def fold(
        self, kernel: Callable[[Rows], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        if self.rows is not None:
            return kernel(self.rows)
        # What workers receive must not refer to the frame.
        roles, local = self.roles, None if self.source.distributed else self
        shared = () if self.same_as is None else self.same_as.names

        def run(batch: Batch) -> tuple[T, Audit]:
            with np.errstate(all="ignore"):
                if local and batch is local.source.whole:
                    rows, audit = local._read_whole(batch)  # noqa: SLF001
                else:
                    rows, audit = roles.decode(batch, shared=shared)
                return kernel(rows), audit

        def join(parts: list[tuple[T, Audit]]) -> tuple[T, Audit]:
            with np.errstate(all="ignore"):
                return merge([part for part, _ in parts]), merge_audits([a for _, a in parts])

        result, audit = self.source.fold(run, join, grows)
        if self.audit is None and self._finds_numbers(audit):
            return self.fold(kernel, merge, grows)
        self._accept(audit)
        return result

    def read_again(self) -> None:
        """A pass that only checks that the frame still gives the rows of the first."""
        self.fold(lambda _: None, lambda _: None, grows=False)

    def _read_whole(self, batch: Batch) -> tuple[Rows, Audit]:
        rows, audit = self.roles.decode(batch, whole=True)
        if self._finds_numbers(audit):
            rows, audit = self.roles.decode(batch, whole=True)
        self._accept(audit)
        self.rows = rows
        return rows, audit

    def _finds_numbers(self, audit: Audit) -> bool:
        """Whether more covariates turn out to be numbers. From now on they are read so."""
        found = {
            name: dtype for name in self.roles.covariates if (dtype := numbers_in(audit, name))
        }
        if found.keys() <= self.roles.numbers.keys():
            return False
        self.roles = replace(self.roles, numbers={**self.roles.numbers, **found})
        return True

    def _accept(self, audit: Audit) -> None:
        if self.audit is not None:
            if audit is not self.audit:
                audit.require_same_rows(self.audit)
            return
        if self.same_as is not None and not self.source.stable:
            audit.require_same_rows(self.same_as)
        if self.roles.trials is None and self.roles.outcome is not None:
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
        if not audit.totals["subjects"]:
            cause = (
                f"it has {audit.missing_rows()}" if audit.missing else "every count or weight is 0"
            )
            cause = cause if audit.totals["rows"] else "it is empty"
            raise DfdxError(f"Nothing was diagnosed. The frame has no complete rows: {cause}.")
        if audit.missing and self.missing == "drop":
            warn(f"Left out {audit.missing_rows()}. Fill or filter them to silence this warning.")
        if self.same_as is None:
            warn_of_classes(audit)
        self.audit = audit

    @property
    def size_limit(self) -> int | None:
        """The most values that a merged result may hold."""
        return limits.DRIVER_VALUES if self.source.distributed else None
