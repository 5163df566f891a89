"""Searches by patient identifiers, which are used for one request and never stored."""

import re
from collections.abc import Mapping
from typing import Any

from django.db.models import Q, QuerySet

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.dicomweb import get_archive
from studies.datasets.importing.match import get_pseudonymizer
from studies.datasets.models import Case, Dataset, DicomServer


def find_cases(dataset: Dataset, text: str) -> QuerySet[Case]:
    """Return the cases whose label contains `text`, or whose Patient ID or file name is `text`."""
    token = get_pseudonymizer(dataset.project).make_token("subject", text)
    return dataset.cases.filter(
        Q(subject__token=token) | Q(name_token=token) | Q(label__icontains=text)
    )


def search_server(
    dataset: Dataset, user: User, server: DicomServer, terms: Mapping[str, Any]
) -> list[dict[str, str]]:
    """Return the series on `server` that match `terms`, and log the search without them."""
    first_date, last_date = (
        f"{day:%Y%m%d}" if (day := terms.get(end)) else "" for end in ("from_date", "to_date")
    )
    if first_date and last_date and first_date > last_date:
        raise InputError("The first date is after the last.")
    name = terms.get("patient_name", "")
    # A server matches the whole of Smith^John, so plain words need wildcards between them.
    words = [] if re.search(r"[*?^]", name) else _split_name(name)
    log_audit_event(user, "searched by DICOMweb", dataset, server=server.name)
    rows = get_archive(server).search_series(
        {
            "PatientID": terms.get("patient_id", ""),
            "PatientName": "*".join([*words, ""]) or name,
            "AccessionNumber": terms.get("accession_number", ""),
            "Modality": terms.get("modality", ""),
            "StudyDate": f"{first_date}-{last_date}" if first_date or last_date else "",
        }
    )
    required_words = set(map(str.casefold, words))
    rows = [
        row for row in rows if required_words <= set(_split_name(row["patient_name"].casefold()))
    ]
    return sorted(rows, key=lambda row: (row["patient_id"], row["date"], row["modality"]))


def _split_name(name: str) -> list[str]:
    return re.findall(r"[^\s,^=]+", name)
