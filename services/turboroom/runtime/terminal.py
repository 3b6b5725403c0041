"""Names come from files and callers, and must not steer the terminal."""

import re

# Control characters, line ends, and what changes the direction of writing.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub("?", text)
