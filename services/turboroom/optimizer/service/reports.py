"""Turns a report into its message."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.report.parts import Report, Sentence, Table


def report_message(report: Report) -> pb.Report:
    details = (
        pb.Section(
            name=each.name,
            title=each.title,
            table=_table(each.table) if each.table else None,
            sentences=map(sentence_message, each.sentences),
        )
        for each in report.details
    )
    return pb.Report(
        advice=report.advice,
        cost=report.cost,
        verdict=sentence_message(report.verdict),
        policy=report.policy,
        table=_table(report.table),
        notes=map(sentence_message, report.notes),
        details=details,
        export_format=report.export_format,
    )


def sentence_message(sentence: Sentence) -> pb.Sentence:
    return pb.Sentence(**sentence._asdict())


def _table(table: Table) -> pb.Table:
    return pb.Table(
        columns=(
            pb.Column(title=t.lstrip(">"), is_numeric=t.startswith(">")) for t in table.titles
        ),
        rows=(pb.Row(**row._asdict()) for row in table.rows),
    )
