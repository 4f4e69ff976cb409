"""Bringing a document of the earlier format up to the present one."""

import re
from typing import Any


def from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no estimated error, knows only of exactly periodic axes, and tells a problem by probes alone."""
    setting, status = document["setting"], document["status"]
    cause = re.split(r"[,;] (?:but|with|this) ", status["explanation"])[0]
    status |= {"stop": status["reason"], "cause": cause, "error": [], "tolerance": None}
    setting["periodic"] = {f["name"]: f["periodic_columns"] for f in setting["fields"] if f["periodic_columns"]}
    for window in document["model"]["windows"]:
        window["default"] = document["settings"]["family"] is not None
    runs = [document[section]["identity"] for section in ("checkpoint", "sweep") if section in document]
    for identity in filter(None, [document["fingerprint"], *runs]):
        identity["problem"] |= {"statement": None, "source": identity.pop("source", None)}
    return document | {"version": 2}
