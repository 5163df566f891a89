"""Studies that have been read, through the product's own services."""

import csv
import io

from django.urls import reverse

from studies.design.enrolment import enrol_readers
from studies.design.lifecycle import close_study, unblind_study
from studies.reading.submissions import Answer, save_answers


def simulate_reading(phase, reader_count, get_answers, **reader_fields):
    """`get_answers(screen)` gives its answers, or None to leave it unread."""
    for reader in enrol_readers(phase, reader_count, **reader_fields):
        for screen in reader.get_schedule().select_related(
            "left", "right", "case", "reader__phase"
        ):
            if (answers := get_answers(screen)) is not None:
                save_answers(screen, answers, active_ms=1500)


def get_case_number(screen):
    return int(screen.case.label.split()[-1])


def compute_score(screen, arm=None):
    """Differs by reader, case and arm, so that an answer filed in the wrong place shows."""
    reader, case = screen.reader.number, get_case_number(screen)
    return 1 + (reader + case) % 3 + ((arm or screen.left.arm) == "vhc") * (reader * case % 4 % 3)


def make_quality_answers(screen):
    return [Answer(question="quality", value=compute_score(screen))]


def close_and_unblind(cast, phase):
    close_study(cast.coordinator, phase.study)
    unblind_study(cast.coordinator, phase.study)
    phase.refresh_from_db()


def get_page_url(phase, name="overview", *url_arguments):
    return reverse(f"results:{name}", args=[phase.study_id, *url_arguments])


def get_api_url(phase, action=""):
    return f"/api/results/{phase.study_id}/{action and action + '/'}"


def parse_csv_rows(response):
    assert response.status_code == 200, response.content
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
