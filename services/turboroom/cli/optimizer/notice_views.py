"""Notices, on standard error."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_note, print_warnings
from turboroom.cli.optimizer.field_flags import flag_of


def show_notices(reply: pb.Plan | pb.SimulateResponse | pb.ExportResponse) -> None:
    if not reply.notices:  # An older server sends only warnings.
        print_warnings(reply.warnings)
    for notice in reply.notices:
        show_notice(notice)


def show_notice(notice: pb.Notice, prefix: str = "") -> None:
    text = notice.message
    for path in notice.fields:
        text = text.replace(path, flag_of(path) or path)
    if notice.severity == pb.SEVERITY_INFO:
        print_note(prefix + text)
    else:
        print_warnings([prefix + text])
