"""The content as strict JSON, unrounded and complete."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .answer import answer
from .content import TABLES, Content
from .method import limits, method_facts

FORMAT_VERSION = 1
"""Raised when a key is removed, renamed or given another meaning; not when one is added."""


def to_json(content: Content) -> str:
    description: dict[str, str] = {}
    for label, text in method_facts(content):
        description[label] = f"{description[label]}; {text}" if label in description else text
    report = {
        "format": "sklearn_pairboot.report",
        "format_version": FORMAT_VERSION,
        "answer": answer(content),
        "models": content.models,
        "baseline": content.baseline,
        "metrics": [{"name": name, **metric} for name, metric in content.metrics.items()],
        "outcome": content.outcome,
        "method": {
            "interval": content.method,
            "confidence_level": round(1 - content.alpha, 15),
            "simultaneous": content.simultaneous,
            "seed": content.seed,
            "design": content.design,
            "fingerprint": content.fingerprint,
            "versions": content.versions,
            "description": [{"label": k, "text": text} for k, text in description.items()],
        },
        "notes": content.notes,
        "not_covered": list(limits(content)),
    }
    members = [f' "{key}": {_dumped(_plain(value), 1)}' for key, value in report.items()]
    for name in TABLES:
        # A line per row keeps a large report quick to write and easy to compare.
        rows = ",".join(f"\n  {_dumped(_plain(row))}" for row in getattr(content, name))
        members.append(f' "{name}": [{rows}\n ]' if rows else f' "{name}": []')
    text = "{\n" + ",\n".join(members) + "\n}\n"
    # UTF-8 cannot hold a lone surrogate, but JSON's escape for it is Python's too.
    return text.encode("utf-8", "backslashreplace").decode()


def _dumped(value: Any, indent: int | None = None) -> str:
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    return text.replace("\n", "\n ")


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biuf":
        return _plain((value.astype(float) if value.dtype.kind == "f" else value).tolist())
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
