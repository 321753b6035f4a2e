"""A mistake in a call gets a DfdxError that helps, from every verb and every method of Model."""

import inspect
from functools import partial

import numpy as np
import pytest

import dfdx
from tests.helpers import quietly, simulate

DATA, F = simulate(60), "y ~ k"
VERBS = [name for name in dfdx.__all__ if hasattr(DATA.logdx, name)]
METHODS = [name for name in dir(dfdx.Model) if name in VERBS or name == "predict"]
CALLERS = VERBS + [f"Model.{name}" for name in METHODS]
# No option takes the first few. The others are right for some, so they only must not crash.
NONSENSE = [object(), 1j, [object()], {"z": object()}]
DOUBTFUL = [None, "", "k", -1, 2.5, np.nan, True, [], ["k", 1], [[1]], np.ones((2, 2)), b"k", len]


def working_call(name):
    """The function, and arguments with which it works."""
    if name.startswith("Model."):
        return getattr(DATA.logdx.fit(F), name[6:]), [DATA] if name == "Model.predict" else []
    if name == "plot":
        return DATA.logdx.patterns(F).logdx.plot, ["leverage"]
    function = getattr(DATA.logdx, name)
    return (partial(function, over="k"), ["y", "p"]) if name == "drift" else (function, [F])


@pytest.mark.parametrize("name", CALLERS)
def test_unknown_and_surplus_arguments(name):
    function, arguments = working_call(name)
    with pytest.raises(dfdx.DfdxError, match=f"{name.split('.')[-1]} has no colour="):
        function(*arguments, colour="red")
    hint = "give it to fit" if "Model" in name else "freq=.*sampling_weights=.*trials="
    with pytest.raises(dfdx.DfdxError, match="no weights=" if name == "plot" else hint):
        function(*arguments, weights="k")
    with pytest.raises(dfdx.DfdxError, match=r"by name|is not a formula"):
        function(*arguments, 10, 20)


@pytest.mark.parametrize("name", CALLERS)
def test_options_of_the_wrong_type(name):
    function, arguments = working_call(name)
    parameters = inspect.signature(function).parameters.values()
    options = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    shared = list(inspect.signature(dfdx.fit).parameters)
    faults = []
    for option in options if name in ("fit", "report") else set(options) - set(shared):
        call = partial(function, *arguments)
        for value in NONSENSE[: 3 if option == "context" else None]:
            if option.rstrip("s") not in (message := refusal(call, **{option: value})):
                faults.append((option, value, message))
        for value in DOUBTFUL if "Model" not in name and name != "report" else []:
            if (message := refusal(call, **{option: value})).startswith("raw"):
                faults.append((option, value, message))
    assert not faults, "\n".join(map(str, faults))


def refusal(function, *arguments, **options):
    try:
        with quietly():
            function(*arguments, **options)
    except dfdx.DfdxError as error:
        return str(error)
    except Exception as error:
        return f"raw {type(error).__name__}"
    return ""


@pytest.mark.parametrize("name", VERBS)
def test_frames_and_formulas_of_the_wrong_type(name):
    function = getattr(dfdx, name)
    for wrong in [*NONSENSE, 2.5, [], np.ones((2, 2))]:
        for arguments in ([wrong, F], [DATA, wrong], [DATA, "y", wrong], [F, DATA]):
            assert len(message := refusal(function, *arguments)) > 30, (arguments[1:], message)
    assert "takes" in refusal(function)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: d.patterns("y", "p"), "a formula such as .* use binned"),
        (lambda d: d.patterns(y="y", p="p"), "a formula such as"),
        (lambda d: d.binned("y"), "give both columns"),
        (lambda d: d.binned(formula=F), "formula first, without a name"),
        (lambda d: d.binned(F, "g"), "leave out p"),
        (lambda d: d.binned("y", "p", n_bins=5), "Did you mean bins="),
        (lambda d: d.metrics("y", "p", sample_weight="k"), "sampling_weights="),
        (lambda d: d.metrics("y", "p", groupby="g"), "Did you mean by="),
        (lambda d: d.metrics("y", "p", alpha=0.05), "level=.*1 − alpha"),
        (lambda d: d.scan(F, pairs="no"), "True or False"),
        (lambda d: d.fit(F).binned("x"), r"binned takes only options, by name: 'bins'"),
        (lambda d: d.fit(F).binned(p="p"), "settled"),
        (lambda d: d.fit(F).predict(), "predict takes frame"),
        (lambda d: d.roc(F).logdx.plot(by="g"), "facets"),
    ],
)
def test_the_message_says_what_to_do(call, words):
    with pytest.raises(dfdx.DfdxError, match=words):
        call(DATA.logdx)
