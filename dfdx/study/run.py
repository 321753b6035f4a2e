"""One run of a study over the data. Each stage happens when first needed, and only once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dfdx.counts.tally import Tally, tally_subjects
from dfdx.errors import DfdxError, counted, listing, warn
from dfdx.formula.conform import BadTermError
from dfdx.formula.parse import Formula
from dfdx.frames.source import Source
from dfdx.kernels.column import Column, Label
from dfdx.kernels.memo import memo
from dfdx.progress import tracked
from dfdx.reading.levels import question_numbers_as_text, warn_of_levels
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Decoder
from dfdx.study.options import Options
from dfdx.study.parts import FittedGroup, Group, ScoredGroup, fit_group


@dataclass
class Run:
    source: Source
    reader: Reader
    options: Options
    by: list[Label]
    keys: list[Label]  # what the rows are tallied on
    formula: Formula | None
    models: list[Label]
    exact: bool  # whether the verb needs true patterns, or any split of the rows will do
    quiet: bool = False  # whether the verb reports problems itself
    questioned: set[Label] = field(default_factory=set)

    @memo
    def tally(self) -> Tally:
        return tally_subjects(self.reader, self.keys, self.exact)

    @memo
    def groups(self) -> list[Group]:
        groups = [Group(self.tally, rows) for rows in self.tally.split(self.by)]
        self.question_levels(self.tally.columns[name] for name in self.by)
        return groups

    @memo
    def fits(self) -> list[FittedGroup]:
        assert self.formula is not None
        return self.fit_groups(self.formula)

    @memo
    def scored(self) -> list[ScoredGroup]:
        return [ScoredGroup(g.tally, g.rows, model) for g in self.groups for model in self.models]

    @property
    def parts(self) -> Sequence[FittedGroup | ScoredGroup]:
        return self.fits if self.formula else self.scored

    def fit_groups(self, formula: Formula) -> list[FittedGroup]:
        if not self.groups:
            audit = self.reader.audit
            cause = f": it has {audit.missing_rows()}" if audit and audit.missing else ""
            raise DfdxError(f"The frame has no complete rows to fit {formula.text!r} to{cause}.")
        for expression in formula.expressions.values():
            if (name := expression.bare_column) is not None:
                question_numbers_as_text(self.tally.columns[name], f"write C({name}) for levels")
        fits = list(self._fit_each(formula))
        self.question_levels(self.tally.columns[name] for name in formula.covariates)
        if not self.quiet:
            self._warn_of_separation([part for part in fits if part.fit.is_separated])
        return fits

    def question_levels(self, columns: Iterable[Column]) -> None:
        """Warn of suspicious levels, once for each column."""
        for column in columns:
            if not self.quiet and column.name not in self.questioned:
                self.questioned.add(column.name)
                warn_of_levels(column)

    def _fit_each(self, formula: Formula) -> Iterator[FittedGroup]:
        failures = []
        for group in tracked(self.groups, "fits"):
            try:
                yield fit_group(group, formula, self.options.offset, self.options.method)
            except BadTermError:
                raise
            except DfdxError as error:
                failures.append((group, error))
        if len(failures) == len(self.groups):
            raise failures[0][1]
        if failures:
            names = self._name([group for group, _ in failures])
            warn(f"No fit, and so no result, for {names}. {failures[0][1]}")

    def _name(self, groups: Sequence[Group]) -> str:
        keys = [group.label(self.by) for group in groups[:4]]
        shown = listing([key[0] if len(key) == 1 else key for key in keys])
        shown += ", …" * (len(groups) > len(keys))
        return f"{counted(len(groups), 'group')} of {listing(self.by)} ({shown})"

    def _warn_of_separation(self, parts: Sequence[FittedGroup]) -> None:
        terms = dict.fromkeys(
            name
            for part in parts
            for name, status in zip(part.fit.design.names, part.fit.status, strict=True)
            if status == "separated"
        )
        if parts:
            where = f" in {self._name(parts)}" if self.by else ""
            warn(
                f"Separation{where}: {listing(terms)} {'has' if len(terms) == 1 else 'have'} no "
                "finite estimate, and the result is the limit of the fit. Merge sparse levels, "
                "drop the term, or use method='firth'."
            )

    def reader_with(
        self, required: Mapping[Label, Decoder | None], optional: Mapping[Label, Decoder | None]
    ) -> Reader:
        """A reader that also has these columns. A fitted model's own may not have them."""
        roles = self.reader.roles
        has_required = required.keys() <= roles.required.keys()
        if has_required and optional.keys() <= {*roles.required, *roles.optional}:
            return self.reader
        wider = replace(
            roles,
            required={**required, **roles.required},
            optional={**optional, **roles.optional},
        )
        return Reader(self.source, wider, "quiet" if has_required else self.options.missing)
