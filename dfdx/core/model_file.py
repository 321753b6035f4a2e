"""The file of a saved model: versioned JSON. docs/model-file.md describes it.

Every later release must open what this writes, so a change of meaning needs a new version.
"""

import datetime as dt
import hashlib
import json
import math
import os
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dfdx.errors import DfdxError
from dfdx.frames.computed import Computed

T = TypeVar("T")
FORMAT, VERSION = "dfdx model", 1


def _stamp(value: dt.datetime) -> list[Any]:
    """An offset is in the text already. A zone's name keeps its daylight saving too."""
    return [
        value.isoformat(),
        getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None),
    ]


def _from_stamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


# What JSON lacks: the tag, the type, its parts, and how they are put together. Subclasses go first.
_TAGGED: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "float": (float, lambda value: [repr(value)], float),
    "tuple": (tuple, list, lambda *parts: parts),
    "dict": (dict, lambda value: list(map(list, value.items())), lambda *items: dict(items)),
    "timestamp": (dt.datetime, _stamp, _from_stamp),
    "date": (dt.date, lambda value: [value.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda value: [value.isoformat()], dt.time.fromisoformat),
    "duration": (dt.timedelta, lambda value: [pd.Timedelta(value).value], pd.Timedelta),
    "period": (
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda n, freq: pd.Period(ordinal=n, freq=freq),
    ),
    "interval": (pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "decimal": (Decimal, lambda value: [str(value)], Decimal),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "uuid": (uuid.UUID, lambda value: [value.hex], uuid.UUID),
    "zone": (dt.tzinfo, lambda value: [str(value)], str),
    "computed": (Computed, lambda value: [value.name], Computed),
}


def _encoded(value: Any) -> Any:
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if (
        value is None
        or isinstance(value, str | int)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    if isinstance(value, list):
        return [_encoded(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) and key != "$" for key in value):
        return {key: _encoded(item) for key, item in value.items()}
    for tag, (kind, parts, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {"$": [tag, *_encoded(parts(value))]}
    raise DfdxError(
        f"The model has the label {value!r}, and a {type(value).__name__} cannot be saved. "
        "Convert that column to text and fit again, or pickle the model."
    )


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" in value:
        tag, *parts = _decoded(value["$"])
        return _TAGGED[tag][2](*parts)
    return {key: _decoded(item) for key, item in value.items()}


def _digest(model: Any) -> str:
    """Of the content, so that line ends and indentation may change."""
    return hashlib.sha256(
        json.dumps(model, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DfdxError(
            f"Give the path of a file, such as 'model.json', not {type(path).__name__}."
        )
    return Path(path).expanduser()


def write(path: str | os.PathLike[str], data: dict[str, Any]) -> None:
    """The file is replaced in one step, so a failure leaves the old one whole."""
    model, target = _encoded(data), _as_path(path).resolve()
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "sha256": _digest(model), "model": model}
    )
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="ascii") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], build: Callable[[dict[str, Any]], T]) -> T:
    content, name = _as_path(path).read_bytes(), repr(str(path))
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        is_ours = FORMAT.encode() in content[:40] or not content.strip()
        raise DfdxError(
            f"{name} is cut short or damaged ({error}). Copy it again, or save the model again."
            if is_ours
            else f"{name} is not a dfdx model file. Model.save writes those."
        ) from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise DfdxError(f"{name} is not a dfdx model file. Model.save writes those.")
    version = saved.get("version")
    if isinstance(version, int) and version > VERSION:
        raise DfdxError(
            f"{name} has version {version} of the file format, and this dfdx reads up to "
            f"{VERSION}. Upgrade dfdx."
        )
    if version != VERSION or saved.get("sha256") != _digest(saved.get("model")):
        raise DfdxError(f"{name} was edited or damaged after it was saved. Save the model again.")
    try:
        return build(_decoded(saved["model"]))
    except DfdxError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise DfdxError(f"{name} is not laid out as a model ({error!r}). Save it again.") from None
