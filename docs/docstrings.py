"""Turns the package's plain docstrings into Markdown for the API reference."""

import re

import griffe

ENTRY = re.compile(r"^(\w+(?:, \w+)*): ", re.MULTILINE)


class PlainDocstrings(griffe.Extension):
    def on_object(self, *, obj, **_):
        if obj.is_class and "__doc__" in obj.members:  # as in `__doc__ = Base.__doc__`
            obj.docstring = obj.mro()[0].docstring
        if obj.docstring:
            # Lines such as "seed: fixes the points" would otherwise run together as one paragraph.
            summary, gap, rest = obj.docstring.value.partition("\n\n")
            obj.docstring.value = summary + gap + ENTRY.sub(r"\n- `\1`: ", rest)
