"""What can be wrong with a file."""

from turboroom.runtime.errors import Invalid

# Up to this share of a file's rows or pods may be lost with no doubt on its plans.
FEW_LOST_SHARE = 0.01
# A title, units and totals may take so many rows.
FEW_EXTRA_ROWS = 2


def unreadable(message: str) -> Invalid:
    return Invalid("INVALID_FILE", message)


def unsettled(option: str, question: str, answers: str) -> Invalid:
    """The file can be read in several ways, and `option` chooses one."""
    message = f"{question}; pass options.{option} {answers}"
    return Invalid("AMBIGUOUS_FILE", message, option=option)


def no_effect(option: str, why: str) -> Invalid:
    message = f"options.{option} would have no effect: {why}"
    return Invalid("INVALID_FIELD", message, field=f"options.{option}", option=option)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def bad_row(place: str, problem: str) -> Invalid:
    message = f"{place}: {problem}; options.skip_bad_rows leaves such rows out"
    return Invalid("INVALID_FILE", message, option="skip_bad_rows")
