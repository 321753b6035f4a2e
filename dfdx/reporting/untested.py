"""What the report assumes, and what it could not test."""

import re
from collections.abc import Callable, Iterator, Sequence

from dfdx.reporting.columns import subject_of
from dfdx.reporting.evidence import Evidence
from dfdx.reporting.wording import TEST_NAMES, joined


def untested(parts: Sequence[Evidence]) -> list[str]:
    settings = parts[0].settings
    within = f"Clusters of {joined(settings.cluster)}" if settings.cluster else "Subjects"
    text = [
        f"{within} are assumed to be independent, and like those that the model will be used on."
    ]
    if settings.formula:
        text.append(
            "The formula is taken as given: the correction for optimism does not cover any choice "
            "of terms that these data guided."
        )
    elif not settings.in_sample:
        text.append("The predictions are assumed not to have been fitted to these rows.")
    if not settings.pairs and any(row["p_value"] is not None for p in parts for row in p.scanned):
        text.append("Columns were tested one at a time, so a missing interaction may go unseen.")
    for names, why, where in _by_reason(parts, _skipped):
        text.append(f"Not tested{where}: {names} ({why}).")
    if settings.excluded:
        text.append(f"Not tested: {joined(settings.excluded)} (it was excluded).")
    for names, note, where in _by_reason(parts, _withheld):
        text.append(f"Withheld{where}: {names}. {note.replace('; see check', '')}")
    text += [f"Not available: {name}. {why}" for name, why in settings.unavailable.items()]
    return text


def _skipped(part: Evidence) -> Iterator[tuple[str, str]]:
    for row in part.scanned:
        why = row["segment"].removeprefix("skipped: ")
        if row["role"] == "skipped" and why != "the model already accounts for it":
            yield subject_of(row), why


def _withheld(part: Evidence) -> Iterator[tuple[str, str]]:
    rows = (row for row in part.records("gof") if row["test"] != "hosmer_lemeshow_large")
    return ((TEST_NAMES[row["test"]], row["note"]) for row in rows if row["note"])


def _by_reason(
    parts: Sequence[Evidence], find: Callable[[Evidence], Iterator[tuple[str, str]]]
) -> Iterator[tuple[str, str, str]]:
    """The names, their reason, and the groups that it holds for unless that is all of them."""
    captions: dict[tuple[str, str], list[str]] = {}
    for part in parts:
        for name, why in dict.fromkeys(find(part)):
            captions.setdefault((name, why), []).append(part.caption)
    names: dict[tuple[str, str], list[str]] = {}
    for (name, why), among in captions.items():
        where = f" for {joined(among)}" if len(among) < len(parts) else ""
        names.setdefault((why, where), []).append(name)
    return (
        (joined(each), re.sub("^it ", "each ", why) if each[1:] else why, where)
        for (why, where), each in names.items()
    )
