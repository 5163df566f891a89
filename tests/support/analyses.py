"""Analyses rows as `readroom analyze` would analyse their CSV file."""

from studies.analysis.services import analyse_table
from studies.reports.sections import build_analysis_sections
from studies.reports.text import render_text
from studies.statistics.base import AnalysisOptions
from studies.tables.write import write_csv

SCORES = ["reader", "case", "arm", "score"]
CHOICES = ["reader", "case", "arm_left", "arm_right", "chosen"]
VALUES = ["case", "lesion", "arm", "value"]


def analyse_csv(header, rows, truth=None, **options):
    return analyse_table(write_csv(header, rows), AnalysisOptions(**options), truth)


def analyse_single_question(header, rows, **options):
    (part,) = analyse_csv(header, rows, **options).analyses
    return part


def render_report_text(analysis):
    return " ".join(render_text(build_analysis_sections(analysis)).split())


def get_rows(frame, header=SCORES):
    return frame[header].astype(object).where(frame[header].notna(), None).values.tolist()
