"""Turns a report into its message."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.report.parts import Chart, Report, Section, Sentence, Table


def report_message(report: Report) -> pb.Report:
    return pb.Report(
        advice=report.advice,
        cost=report.cost,
        verdict=sentence_message(report.verdict),
        policy=report.policy,
        changes=_table(report.changes) if report.changes else None,
        table=_table(report.table),
        notes=map(sentence_message, report.notes),
        details=map(section_message, report.details),
        export_format=report.export_format,
    )


def section_message(section: Section) -> pb.Section:
    return pb.Section(
        name=section.name,
        title=section.title,
        table=_table(section.table) if section.table else None,
        sentences=map(sentence_message, section.sentences),
        chart=_chart(section.chart) if section.chart else None,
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


def _chart(chart: Chart) -> pb.Chart:
    series = (pb.Series(**each._asdict()) for each in chart.series)
    return pb.Chart(x_title=chart.x_title, y_title=chart.y_title, series=series)
