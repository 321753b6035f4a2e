"""A public function's signature and docstring, and what is said when a call does not fit them."""

import difflib
import functools
import inspect
import textwrap
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any, TypeVar, cast

import numpy as np

from dfdx.core.options import DEFAULTS, Options
from dfdx.errors import DfdxError, listing

F = TypeVar("F", bound=Callable[..., Any])

_DOCS = {
    "frame": "A pandas, polars, lazy, Dask or Spark frame.",
    "formula": 'A logistic regression, such as `"y ~ a * b"`.',
    "y": "The outcome column; or, with no `p`, a formula to fit.",
    "p": "A column of predicted probabilities, or a list of them.",
}
_SHARED = [Parameter(name, Parameter.KEYWORD_ONLY, default=v) for name, v in DEFAULTS.items()]
_WEIGHTS = (
    "Use freq= for counts of identical rows, sampling_weights= for inverse sampling "
    "probabilities, or trials= if the outcome counts events. Their standard errors differ."
)
_ELSEWHERE = {"groups": "by", "group": "by", "groupby": "by", "pos_label": "event"}
_ELSEWHERE |= {"n_bins": "bins", "conf_level": "level", "na_action": "missing"}


def own_options(function: Callable[..., Any]) -> list[Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [each for each in parameters if each.kind is each.KEYWORD_ONLY]


def checked(run: F, like: Callable[..., Any], parameters: Sequence[Parameter]) -> F:
    """`run`, with these parameters and the name and docstring of `like`."""
    signature, name = inspect.Signature(parameters), like.__name__

    @functools.wraps(like, ("__module__", "__name__", "__qualname__", "__doc__"), ())
    def call(*arguments: Any, **options: Any) -> Any:
        for option, value in options.items():
            _require_option(name, signature, option, value)
        try:
            signature.bind(*arguments, **options)
        except TypeError as error:
            raise _misplaced(name, signature, error) from None
        return run(*arguments, **options)

    call.__signature__ = signature  # type: ignore[attr-defined]
    return cast(F, call)


def strict(function: F) -> F:
    """For a public function that takes none of the shared options."""
    return checked(function, function, list(inspect.signature(function).parameters.values()))


def public(function: F, like: Callable[..., Any] | None = None) -> F:
    """Spell out the shared options. The docstring and other options may be those of `like`."""
    like, parameters = like or function, inspect.signature(function).parameters.values()
    leading = [each for each in parameters if each.kind < each.KEYWORD_ONLY]
    result = checked(function, like, [*leading, *own_options(like), *_SHARED])
    head, _, tail = (inspect.getdoc(like) or "").partition("Returns:")
    intro, _, own = head.partition("Args:\n")
    usual = [each.name for each in leading if each.name in _DOCS and f"  {each.name}: " not in own]
    first = "".join(f"{name}: {_DOCS[name]}\n" for name in usual)
    shared = "".join(f"{k}: {v.__metadata__[0]}\n" for k, v in Options.__annotations__.items())
    first, shared = (textwrap.indent(lines, "    ") for lines in (first, shared))
    result.__doc__ = f"{intro}Args:\n{first}{own or chr(10)}Returns:{tail}\n\nOther Args:\n{shared}"
    return result


def _require_option(name: str, signature: inspect.Signature, option: str, value: object) -> None:
    if parameter := signature.parameters.get(option):
        for kind, words in ((bool | np.bool_, "True or False"), (str, "text")):
            if isinstance(parameter.default, kind) and not isinstance(value, kind):
                raise DfdxError(f"{option}= must be {words}, but is {listing([value])}.")
        return
    known = [each.name for each in signature.parameters.values() if each.kind is each.KEYWORD_ONLY]
    close = difflib.get_close_matches(_ELSEWHERE.get(option, option), known, n=1)
    is_method, is_weight = "self" in signature.parameters, "weight" in option or option == "w"
    if is_method and (is_weight or option in (*DEFAULTS, "formula", "y", "p")):
        hint = "That was settled when the model was fitted: give it to fit."
    elif option == "groups" and "cluster" in known:
        hint = "Use by= for a result for each group, or cluster= for rows that are dependent."
    elif option == "by":
        hint = "Give it to the verb that makes the table, whose groups then become facets."
    elif option in ("y", "p") and "formula" in signature.parameters:
        hint = "It takes a formula such as 'y ~ a + b'."
    elif option == "formula" and "freq" in known:
        hint = "Give the formula first, without a name."
    elif option == "alpha" and "level" in known:
        hint = "Use level=, which is 1 − alpha: 0.95 for 0.05."
    elif is_weight and "freq" in known:
        hint = _WEIGHTS
    else:
        hint = f"Did you mean {close[0]}=? " if close else ""
        hint += f"Its options are {listing(known, 30)}." if known else "It has no options."
    raise DfdxError(f"{name} has no {option}=. {hint}")


def _misplaced(name: str, signature: inspect.Signature, error: TypeError) -> DfdxError:
    if "formula" in signature.parameters:
        takes = (
            "a formula such as 'y ~ a + b', and its options by name. For an outcome and a column "
            "of probabilities, use binned, metrics, gof or scan"
        )
    elif "p" in signature.parameters:
        takes = "an outcome and its probabilities, or a formula, and its options by name"
    else:
        given = [each for each in signature.parameters.values() if each.name != "self"]
        leading = [each.name for each in given if each.kind < each.KEYWORD_ONLY]
        options = listing([each.name for each in given if each.kind is each.KEYWORD_ONLY], 30)
        start = f"{', '.join(leading)}, and then its" if leading else "only"
        takes = f"{start} options, by name: {options or 'it has none'}"
    return DfdxError(f"The call does not fit ({error}). {name} takes {takes}.")
