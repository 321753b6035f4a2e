"""What a fit learnt, as plain data with no rows, and the predictions that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.columns import Columns
from dfdx.core.counted import group_labels
from dfdx.errors import DfdxError, listing
from dfdx.formula.parse import Formula
from dfdx.formula.spec import DesignSpec
from dfdx.frames.labels import labels
from dfdx.frames.rebuild import described, library_of, rebuilt_batch
from dfdx.frames.source import Annotator, Batch, Table
from dfdx.glm.predictor import LinearPredictor
from dfdx.glm.uncertainty import Uncertainty
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.computing import computing
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import expit
from dfdx.kernels.numbering import members, number_rows
from dfdx.reading.values import as_numbers
from dfdx.stats.inference import Estimates, probability_limits

_COLUMNS = {"term": object, "estimate": float, "se": float, "status": object}


class GroupParameters(NamedTuple):
    spec: DesignSpec
    predictor: LinearPredictor
    covariance: Array
    uncertainty: Uncertainty


@dataclass(frozen=True)
class Parameters:
    formula: Formula
    offset: Label
    by: Sequence[Label]
    keys: Batch  # a row for each group
    groups: Sequence[GroupParameters]
    estimates: Estimates
    library: str  # of its tables
    size: tuple[int, int | None]  # subjects, and patterns if they were counted
    profiles: Array | None = None  # rows of limits and p-values, where those are its default

    @staticmethod
    @computing()
    def of(assessment: Assessment) -> "Parameters":
        assert assessment.formula is not None
        request, fitted = assessment.counted.request, assessment.fitted
        specs = {
            group: cohort.spec(place)
            for cohort in fitted.cohorts
            for place, group in enumerate(cohort.members.tolist())
        }
        groups, sandwiches = [], assessment.sandwiches
        for place, group in enumerate(fitted.members.tolist()):
            fit = fitted.fits.alone(place)
            covariance = assessment.covariance(place, fit.estimate_root)
            covariance = np.tril(covariance) + np.tril(covariance, -1).T  # as a file holds it
            covariance[~np.outer(fit.status == "ok", fit.status == "ok")] = np.nan
            uncertainty = Uncertainty.of(fit, sandwiches, place)
            groups.append(GroupParameters(specs[group], fit.predictor(), covariance, uncertainty))
        keys, estimates, library = (
            assessment.keys,
            assessment.estimates,
            library_of(request.columns.source),
        )
        return Parameters(
            assessment.formula,
            request.offset,
            request.by,
            keys,
            groups,
            estimates,
            library,
            size_of(assessment),
        )

    def to_data(self) -> dict[str, Any]:
        """All but the formula, which a file and a pickle hold differently."""
        terms, *columns, df = self.estimates
        groups = [
            {
                "design": group.spec.to_data(),
                "predictor": group.predictor.to_data(),
                **{n: c[terms.items(i)].tolist() for n, c in zip(_COLUMNS, columns, strict=True)},
                "covariance": group.covariance[np.tril_indices(len(group.covariance))].tolist(),
                "uncertainty": group.uncertainty.to_data(),
                "df": float(df[i]),
            }
            | (
                {}
                if self.profiles is None
                else {"profile": self.profiles[:, terms.items(i)].tolist()}
            )
            for i, group in enumerate(self.groups)
        ]
        by = [{"column": name, "keys": described(self.keys.column(name))} for name in self.by]
        size = dict(zip(["subjects", "patterns"], self.size, strict=True))
        return {"offset": self.offset, "by": by, "library": self.library, **size, "groups": groups}

    @staticmethod
    def from_data(data: Mapping[str, Any], formula: Formula) -> "Parameters":
        saved, by, groups = data["groups"], [each["column"] for each in data["by"]], []
        for group in saved:
            covariance = np.empty((len(group["term"]),) * 2)
            lower = np.tril_indices(len(covariance))
            covariance[lower] = covariance.T[lower] = group["covariance"]
            spec = DesignSpec.from_data(group["design"])
            predictor = LinearPredictor.from_data(group["predictor"])
            uncertainty = Uncertainty.from_data(group["uncertainty"])
            groups.append(GroupParameters(spec, predictor, covariance, uncertainty))
        term, estimate, se, status = (
            np.array([value for group in saved for value in group[name]], dtype)
            for name, dtype in _COLUMNS.items()
        )
        terms = Groups.of_sizes([len(group["term"]) for group in saved])
        estimates = Estimates(terms, term, estimate, se, status, np.array([g["df"] for g in saved]))
        keys = rebuilt_batch(
            data["library"], {e["column"]: e["keys"] for e in data["by"]}, len(saved)
        )
        size = data["subjects"], data["patterns"]
        profiles = np.hstack([g["profile"] for g in saved]) if "profile" in saved[0] else None
        return Parameters(
            formula, data["offset"], by, keys, groups, estimates, data["library"], size, profiles
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameters.from_data, (self.to_data(), self.formula)

    def for_frame(self, columns: Columns, by: object, offset: object) -> "Parameters":
        """With `by` and `offset` as columns of a new frame."""
        new_by = columns.again(self.by, by, "by=")
        offsets = columns.again([] if self.offset is None else [self.offset], offset, "offset=")
        series = {new: self.keys.series[old] for old, new in zip(self.by, new_by, strict=True)}
        keys = type(self.keys)(series, self.keys.height)
        return replace(self, by=new_by, offset=next(iter(offsets), None), keys=keys)

    @property
    def reads(self) -> list[Label]:
        names = [*self.by, *self.formula.covariates, self.offset]
        return [name for name in dict.fromkeys(names) if name is not None]


def size_of(assessment: Assessment) -> tuple[int, int | None]:
    grouped = assessment.grouped
    return int(grouped.subjects.sum()), None if assessment.is_streamed else grouped.groups.height


class Predictions(Annotator):
    """`names` are for the probability and, with a `level`, for its limits."""

    def __init__(self, parameters: Parameters, names: Sequence[Label], level: float | None) -> None:
        self.parameters, self.names, self.level = parameters, names, level
        keys = group_labels(parameters.keys, parameters.by, np.arange(parameters.keys.height))
        self.groups = {key: number for number, key in enumerate(keys)}

    @computing()
    def columns(self, batch: Batch) -> Table:
        formula, offset, by = self.parameters.formula, self.parameters.offset, self.parameters.by
        columns = batch.columns(self.parameters.reads)
        if offset is not None:
            columns[offset] = as_numbers(columns[offset])
        complete = np.ones(batch.height, bool)
        for name in {*formula.covariates, offset} - {None, *formula.handles_missing}:
            if (missing := columns[name].missing) is not None:
                complete &= ~missing
        found = [np.full(batch.height, np.nan) for _ in self.names]
        for key, rows in _split([columns[name] for name in by], np.flatnonzero(complete)).items():
            if key not in self.groups:
                raise DfdxError(
                    f"No model was fitted for the group {listing(key)} of {listing(by)}. "
                    "Filter those rows."
                )
            own = columns if len(rows) == batch.height else {n: c[rows] for n, c in columns.items()}
            group = self.parameters.groups[number := self.groups[key]]
            design, added = group.spec.design(formula, own, len(rows))
            eta = group.predictor(design) + (0 if added is None else added)
            eta += 0 if offset is None else own[offset].values
            found[0][rows] = expit(eta)
            if self.level is not None:
                se, df = group.uncertainty(design), self.parameters.estimates.df[number]
                found[1][rows], found[2][rows] = probability_limits(eta, se, df, self.level)
        return dict(zip(self.names, found, strict=True))


def _split(by: Sequence[Column], rows: Array) -> Mapping[tuple[object, ...], Array]:
    if not by or not len(rows):
        return {(): rows} if len(rows) else {}
    codes, examples = number_rows([column[rows] for column in by], len(rows))
    keys = zip(*(labels(column[rows[examples]]) for column in by), strict=True)
    return dict(zip(keys, (rows[at] for at in members(codes)), strict=True))
