"""A formula in words, for readers who do not read code."""

import re
from collections import Counter

from dfdx.formula.parse import Formula
from dfdx.reporting.wording import joined

# The first pattern that a factor's text matches says how its columns enter.
_FORMS = [
    (r"isna|isnull|is\.na|isnan|notna|notnull", "whether {} was missing"),
    (r"^rcs\(.*, (\d+)\)$", "a restricted cubic spline of {} with \\1 knots"),
    (r"^rcs\(", "a restricted cubic spline of {}"),
    (r"^(?:ns|cr)\(.*, (?:df=)?(\d+)\)$", "a natural spline of {} with \\1 degrees of freedom"),
    (r"^(?:ns|cr)\(", "a natural spline of {}"),
    (r"^(?:bs|cc)\(", "a spline of {}"),
    (r"^poly\(.*, (\d+)[,)]", "a polynomial of degree \\1 in {}"),
    (r"^I\([^*+/()-]+\*\* 2\)$", "the square of {}"),
    (r"^I\([^*+/()-]+\*\* 3\)$", "the cube of {}"),
    (r"^(?:np\.)?log(?:2|10)?\([^*+/()-]+\)$", "the logarithm of {}"),
    (r"^(?:np\.)?log1p\([^*+/()-]+\)$", "the logarithm of 1 plus {}"),
    (r"^(?:np\.)?sqrt\([^*+/()-]+\)$", "the square root of {}"),
    (r"^logit\([^*+/()-]+\)$", "the log-odds of {}"),
    (r"^(?:C|factor|as\.factor|relevel|cut|pd\.cut)\(", "{} (as categories)"),
    (r"^(?:center|scale|standardize)\([^*+/()-]+\)$", "{}"),
    (r"^I\([^<>=&|]+ (==|>=?|<=?) (-?[\d.]+)\)$", "whether {} was \\1 \\2"),
    (r"", "a function of {}"),
]
_OF_A_CURVE = re.compile(r"(?:rcs|ns|cr|bs|cc|poly)\(((?:[^,()]|\([^()]*\))*)[,)]")
_PLAIN = re.compile(r"[\w.]+|`[^`]*`|Q\(.*\)|.*\.fillna\(.*\)")
_SIGNS = {
    " == ": " ",
    " >= ": " at least ",
    " <= ": " at most ",
    " > ": " above ",
    " < ": " below ",
}


def _factor(formula: Formula, name: str) -> str:
    expression = formula.expressions[name]
    columns = joined([str(label) for label in expression.columns.values()])
    if expression.bare_column is not None:
        return columns
    return _spelt(name, _argument(name, columns))


def _argument(name: str, columns: str) -> str:
    """What a spline is of: its columns, or a function of them."""
    found = _OF_A_CURVE.match(name)
    if not found or _PLAIN.fullmatch(found[1]):
        return columns
    return _spelt(found[1], columns)


def _spelt(name: str, columns: str) -> str:
    words = next(found.expand(form) for text, form in _FORMS if (found := re.search(text, name)))
    for sign, spelt in _SIGNS.items():
        words = words.replace(sign, spelt)
    # A condition is quoted only if it is on the column itself.
    is_plain = (
        "whether" not in words or "missing" in words or not re.search(r"[*+/(]| - ", name[2:])
    )
    return (words if is_plain else "a function of {}").format(columns)


def described(formula: Formula) -> dict[str, str]:
    """The words for each term but the intercept, by its name."""
    found = {}
    for term in formula.terms:
        parts = [_factor(formula, name) for name in term.factors]
        if parts:
            found[term.name] = (
                parts[0] if len(parts) == 1 else f"the interaction of {' with '.join(parts)}"
            )
    return found


def brief(formula: Formula) -> dict[str, str]:
    """Each term by its columns alone, unless that would give two terms the same words."""
    columns = {
        name: _argument(name, joined([str(label) for label in expression.columns.values()]))
        for name, expression in formula.expressions.items()
    }
    full = described(formula)
    short = {t.name: " × ".join(columns[f] for f in t.factors) for t in formula.terms if t.factors}
    uses = Counter(short.values())
    return {name: words if uses[words] == 1 else full[name] for name, words in short.items()}


def offsets(formula: Formula) -> list[str]:
    columns = (formula.expressions[name].columns.values() for name in formula.offsets)
    return [str(label) for labels in columns for label in labels]
