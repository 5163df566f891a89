"""DICOMweb: search (QIDO-RS), pull (WADO-RS) and send (STOW-RS), with retries."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydicom import Dataset

from inference.errors import InputError
from inference.volumes import limits
from inference.volumes.dicom.header import has_dicom_signature
from inference.volumes.dicom.web_client import (
    DicomWebClient,
    DicomWebError,
    DicomWebSession,
    IncompleteSeriesError,
)

T = TypeVar("T")
Row = dict[str, str]
PAGE_SIZE = 200
MAX_SERIES = 2000
MAX_STUDIES = 100
STORE_BATCH_SIZE = 32
RETRY_DELAYS_S = (0.5, 2.0)
_UNSUPPORTED_STATUSES = (400, 404, 405, 501)
_STUDY_FIELDS = {
    "study_uid": "0020000D",
    "patient_id": "00100020",
    "patient_name": "00100010",
    "date": "00080020",
}
_SERIES_FIELDS = {
    "series_uid": "0020000E",
    "modality": "00080060",
    "description": "0008103E",
    "images": "00201209",
}


@dataclass(frozen=True)
class DicomWebArchive:
    """A DICOMweb server. Without `username`, `secret` is sent as a bearer token."""

    url: str
    username: str = ""
    secret: str = ""
    proxy_url: str = ""

    def search_series(self, filters: Mapping[str, str]) -> list[Row]:
        """Return the series that match `filters`, whose keys are DICOM keywords."""
        try:
            return self._fetch_all_pages(
                DicomWebClient.search_for_series, _STUDY_FIELDS | _SERIES_FIELDS, filters
            )
        except DicomWebError as failure:
            if failure.status not in _UNSUPPORTED_STATUSES:
                raise
        return self._search_by_study(dict(filters))

    def _search_by_study(self, filters: dict[str, str]) -> list[Row]:
        """Search studies, then their series: `/series` is optional (PS3.18 10.6.1.1)."""
        modality = filters.pop("Modality", "")
        filters["ModalitiesInStudy"] = modality
        rows = []
        for study in self._fetch_all_pages(
            DicomWebClient.search_for_studies, _STUDY_FIELDS, filters
        ):
            query = partial(DicomWebClient.search_for_series, study_instance_uid=study["study_uid"])
            rows += [
                study | row
                for row in self._fetch_all_pages(query, _SERIES_FIELDS, {"Modality": modality})
            ]
        return rows

    def _fetch_all_pages(
        self, query: Callable[..., list[Any]], fields: Row, filters: Mapping[str, str]
    ) -> list[Row]:
        """Request pages until one adds no row: a short page need not be the last."""
        search_filters = {keyword: value for keyword, value in filters.items() if value}
        max_rows, level = (
            (MAX_SERIES, "series") if "series_uid" in fields else (MAX_STUDIES, "studies")
        )
        unique_rows: dict[tuple[str, ...], Row] = {}
        offset = 0

        def fetch_page(client: DicomWebClient) -> tuple[list[Row], bool]:
            tags = list(fields.values())
            entries = query(
                client, limit=PAGE_SIZE, offset=offset, fields=tags, search_filters=search_filters
            )
            return [_parse_row(entry, fields) for entry in entries], client.has_more_results

        while True:
            previous_count, (page, has_more) = len(unique_rows), self._call_with_retries(fetch_page)
            unique_rows |= {tuple(row.values()): row for row in page}
            if len(unique_rows) > max_rows:
                raise InputError(f"More than {max_rows:,} {level} match. Narrow the search.")
            if len(unique_rows) == previous_count:
                if has_more or len(page) >= PAGE_SIZE:
                    raise InputError("The server cannot page its results. Narrow the search.")
                return list(unique_rows.values())
            offset += len(page)

    def pull_series(
        self,
        study_uid: str,
        series_uid: str,
        output_directory: Path,
        on_instance: Callable[[], None],
    ) -> None:
        """Download a series into `output_directory`, and check it against the server's count."""

        def download_series(client: DicomWebClient) -> None:
            entries = client.search_for_series(
                study_uid,
                fields=[_SERIES_FIELDS["images"]],
                search_filters={"SeriesInstanceUID": series_uid},
            )
            rows = [_parse_row(entry, _SERIES_FIELDS) for entry in entries]
            counts = [row["images"] for row in rows if row["series_uid"] == series_uid]
            if not counts:
                raise InputError("The server has no such series.")
            count = total_bytes = 0
            for count, content in enumerate(client.iter_files(study_uid, series_uid), 1):
                if not has_dicom_signature(content):
                    raise ValueError
                total_bytes += (output_directory / f"{count}.dcm").write_bytes(content)
                if count > limits.MAX_FILES or total_bytes > limits.MAX_UPLOAD_BYTES:
                    raise InputError("The series is larger than an upload may be.")
                on_instance()
            if count < int(counts[0] or 1):
                raise IncompleteSeriesError

        self._call_with_retries(download_series)

    def send_instances(self, datasets: Iterable[Dataset]) -> None:
        """Store `datasets` on the server. It is idempotent, since the UIDs identify instances."""
        remaining = iter(datasets)
        while batch := list(islice(remaining, STORE_BATCH_SIZE)):
            self._call_with_retries(partial(DicomWebClient.store_batch, datasets=batch))

    def _call_with_retries(self, request: Callable[[DicomWebClient], T]) -> T:
        delays_s = iter(RETRY_DELAYS_S)
        while True:
            with self._create_session() as session:
                try:
                    return request(DicomWebClient(self.url, session))
                except (InputError, MemoryError):
                    raise
                except Exception as error:  # a reply can be malformed in any way
                    failure = DicomWebError(error)
            if not failure.is_transient or (delay_s := next(delays_s, None)) is None:
                raise failure
            time.sleep(delay_s)

    def _create_session(self) -> DicomWebSession:
        session = DicomWebSession(self.proxy_url)
        if self.username:
            session.auth = (self.username.encode(), self.secret.encode())  # type: ignore[assignment]
        elif self.secret:
            session.headers["Authorization"] = f"Bearer {self.secret}"
        return session


def _parse_row(entry: Mapping[str, Any], fields: Row) -> Row:
    row = {}
    for field, tag in fields.items():
        value = (entry.get(tag, {}).get("Value") or [""])[0] or ""
        if isinstance(value, dict):  # a name, in up to three scripts
            value = " = ".join(filter(None, value.values()))
        row[field] = str(value)
    return row
