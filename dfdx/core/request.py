"""What is diagnosed, on which frame. Making a request checks names and dtypes, and reads no row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from dfdx.core.columns import Columns
from dfdx.core.foreign import ForeignFit, foreign_fit
from dfdx.core.options import DEFAULTS, Options
from dfdx.errors import DfdxError, listing, require_choice
from dfdx.formula.parse import Formula, parse_formula
from dfdx.frames import open_source
from dfdx.frames.given import is_own_model
from dfdx.kernels.column import Label
from dfdx.reading.rows import Decoder, Roles
from dfdx.reading.values import as_finite, as_finite_numbers, as_probabilities, as_ranks


@dataclass(frozen=True)
class Request:
    """Either `formulas` to fit, or `models`: columns of probabilities."""

    columns: Columns
    roles: Roles
    by: Sequence[Label] = ()
    formulas: Sequence[Formula] = ()
    models: Sequence[Label] = ()
    lists_models: bool = False  # whether a table gets the column `model`
    offset: Label = None
    method: str = "mle"
    missing: str = "drop"
    cluster: Sequence[Label] = ()
    foreign: Sequence[ForeignFit | None] = ()  # for each formula, the result that stood for it
    ranks_only: bool = False  # whether `models` hold any numbers that rise with risk
    seeks_cluster: bool = False  # whether `cluster=` was left out, and not given as []

    @property
    def is_binomial(self) -> bool:
        """Whether the subjects are a plain sample of independent ones."""
        return self.roles.weights is None and not self.cluster

    @property
    def keys(self) -> list[Label]:
        """The columns that fix a row's group and its probability."""
        covariates = [name for formula in self.formulas for name in formula.covariates]
        named = [*self.by, *self.models, *covariates, self.offset]
        return [name for name in dict.fromkeys(named) if name is not None]


def formula_request(frame: object, texts: Sequence[object], options: Options) -> Request:
    columns, given = Columns(open_source(frame)), DEFAULTS | dict[str, Any](options)
    by, cluster, counting = _shared_roles(columns, given)
    offset = _numbers(columns, given["offset"], "offset=")
    foreign = [foreign_fit(text) for text in texts]
    texts = [each.formula if each else text for each, text in zip(foreign, texts, strict=True)]
    for text in texts:
        if is_own_model(text):
            raise DfdxError(
                "To assess a Model on these rows, give the outcome and then the Model as p. To fit "
                "it to them afresh, give its .formula."
            )
        if not isinstance(text, str) or "~" not in text:
            raise DfdxError(
                f"{listing([text])} is not a formula such as 'y ~ a + b'. Where a verb also takes "
                "probabilities, give both columns: the outcome, then p."
            )
    names, reserved = columns.source.names, [*by, *cluster, *counting, offset]
    formulas = [parse_formula(str(text), names, reserved, given["context"]) for text in texts]
    if len(outcomes := dict.fromkeys(formula.outcome for formula in formulas)) > 1:
        raise DfdxError(f"The formulas must share one outcome, but have {listing(outcomes)}.")
    outcome = _numbers(columns, formulas[0].outcome, "the outcome")
    required: dict[Label, Decoder | None] = dict.fromkeys(cluster)
    optional: dict[Label, Decoder | None] = dict.fromkeys(by)
    for formula in formulas:
        for name in formula.covariates:
            columns.source.require(name, "in the formula")
            (optional if name in formula.handles_missing else required)[name] = as_finite
    if offset is not None:
        required[offset] = as_finite_numbers
    covariates = [name for formula in formulas for name in formula.covariates]
    roles = Roles(outcome, given["event"], *counting, required, optional, covariates)
    return Request(
        columns,
        roles,
        by,
        formulas,
        (),
        False,
        offset,
        given["method"],
        given["missing"],
        cluster,
        foreign,
        seeks_cluster=given["cluster"] is None,
    )


def open_request(
    frame: object,
    y: object,
    p: object,
    options: Options,
    ranks_only: bool | None = None,
    needs_outcome: bool = True,
) -> Request:
    """For an outcome and probabilities or, with no `p`, for the formula `y`.

    `ranks_only` is None where the verb does not offer it.
    """
    if p is None:
        return formula_request(frame, [y], options)
    given = DEFAULTS | dict[str, Any](options)
    columns = Columns(open_source(frame), given["event"])
    by, cluster, counting = _shared_roles(columns, given)
    if given["offset"] is not None or given["method"] != "mle" or given["context"] is not None:
        raise DfdxError("offset=, method= and context= need a formula, not probabilities.")
    if isinstance(y, str) and "~" in y and y not in columns.source.names:
        raise DfdxError(f"{y!r} is a formula, so leave out p. Give options by name, as in by=.")
    listed = columns.is_list(p)
    models = [_numbers(columns, m, "probabilities") for m in columns.several(p, "probabilities")]
    if not models or (y is None and needs_outcome):
        raise DfdxError("Name an outcome column and at least one column of probabilities.")
    probabilities: Decoder = partial(as_probabilities, offers_ranks=ranks_only is not None)
    required = dict.fromkeys(cluster) | dict.fromkeys(
        models, as_ranks if ranks_only else probabilities
    )
    outcome = _numbers(columns, y, "the outcome")
    roles = Roles(outcome, given["event"], *counting, required, dict.fromkeys(by))
    return Request(
        columns,
        roles,
        by,
        (),
        models,
        listed,
        None,
        "mle",
        given["missing"],
        cluster,
        ranks_only=bool(ranks_only),
        seeks_cluster=given["cluster"] is None,
    )


def _shared_roles(
    columns: Columns, given: dict[str, Any]
) -> tuple[list[Label], list[Label], tuple[Label, Label, Label]]:
    """The `by` and `cluster` columns, and those that say how many subjects a row stands for."""
    require_choice("missing", given["missing"], ["drop", "raise"])
    require_choice("method", given["method"], ["mle", "firth"])
    if given["trials"] is not None and given["event"] is not None:
        raise DfdxError("With trials= the outcome counts events, so leave out event=.")
    trials, freq, weights = (
        _numbers(columns, given[name], f"{name}=")
        for name in ("trials", "freq", "sampling_weights")
    )
    by, cluster = (columns.several(given[name], f"{name}=") for name in ("by", "cluster"))
    return by, cluster, (trials, freq, weights)


def _numbers(columns: Columns, given: object, role: str) -> Label:
    name = columns.one(given, role)
    if name is not None and columns.source.kind(name) == "time":
        raise DfdxError(f"Column {name!r} ({role}) holds dates or times. Choose another.")
    return name
