"""Notices: those about a plan's verdict stand beside it, and the others on standard error."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_note, print_warnings
from turboroom.cli.optimizer.field_flags import flag_of

Reply = pb.Plan | pb.SimulateResponse | pb.ExportResponse

# These stand above the plan, with the check against its history.
CHECK_REASONS = ("AGREES_WITH_HISTORY", "DISAGREES_WITH_HISTORY")


def show_beside_verdict(plan: pb.Plan) -> None:
    for notice in plan.notices:
        if notice.is_about_verdict and notice.reason not in CHECK_REASONS:
            show_as_sentence(notice)


def show_as_sentence(notice: pb.Notice) -> None:
    text = _with_flags(notice)
    is_warning = notice.severity == pb.SEVERITY_WARNING
    print_line(f"Beware: {text}." if is_warning else f"{text[:1].upper()}{text[1:]}.")


def show_notices(reply: Reply, has_shown_verdict: bool = False) -> None:
    if not reply.notices:  # An older server sends only warnings.
        print_warnings(reply.warnings)
    for notice in reply.notices:
        if not (has_shown_verdict and notice.is_about_verdict):
            show_notice(notice)


def show_notice(notice: pb.Notice, prefix: str = "") -> None:
    if notice.severity == pb.SEVERITY_INFO:
        print_note(prefix + _with_flags(notice))
    else:
        print_warnings([prefix + _with_flags(notice)])


def _with_flags(notice: pb.Notice) -> str:
    text = notice.message
    for path in notice.fields:
        text = text.replace(path, flag_of(path) or path)
    return text
