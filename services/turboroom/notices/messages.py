"""A notice as the API has it."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.notices import Notice


def notice_message(notice: Notice, *, is_about_verdict: bool) -> pb.Notice:
    return pb.Notice(
        reason=notice.reason,
        severity=pb.SEVERITY_WARNING if notice.is_warning else pb.SEVERITY_INFO,
        message=notice.message,
        figures=[pb.Figure(name=name, value=value) for name, value in notice.figures.items()],
        fields=notice.fields,
        is_about_verdict=is_about_verdict,
    )
