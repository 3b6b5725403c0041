"""Prints docs/notices.md from the catalogue. `make docs` saves it, and a test compares the two."""

import string

from turboroom.notices.catalogue import ENTRIES

HEAD = """\
# Notices

<!-- `make docs` writes this page from services/turboroom/notices/catalogue.py. -->

A notice tells you something about a result. A program can branch on its reason, while its wording
may change. Its effect is one of these:

- A *doubt* speaks against the plan, and puts it [in doubt](optimizer.md#how-far-to-trust-a-plan).
- A *warning* says that something else may mislead. Both have `SEVERITY_WARNING` in the API.
- A *note* is in the short report if there is room, and a *detail* only in `--details`.

| Reason | Effect | Message |
|---|---|---|
"""


def message(template):
    parts = string.Formatter().parse(template)
    return "".join(
        text + (f"*{name.replace('_', ' ')}*" if name else "") for text, name, *_ in parts
    )


def page():
    rows = (f"| `{e.reason}` | {e.effect.value} | {message(e.template)} |\n" for e in ENTRIES)
    return HEAD + "".join(rows)


if __name__ == "__main__":
    print(page(), end="")
