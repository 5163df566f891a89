"""Adapts dicomweb-client to PS3.18, and describes its failures without identifiers."""

import logging
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset

from inference.errors import InputError

# These libraries log URLs, which contain search terms and UIDs.
for name in ("dicomweb_client", "urllib3"):
    logging.getLogger(name).setLevel(logging.CRITICAL + 1)

TIMEOUT_S = 30.0
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_QUERY_REPLACEMENTS = {"+": "%20", "%2A": "*", "%3F": "?", "%2F": "/"}
"""In PS3.18 (8.3.1), + is not a space. The others need no escape; Orthanc 1.10 decodes none."""
_STORED_FILES = 'multipart/related; type="application/dicom"; transfer-syntax=*'
_STATUS_HINTS = {
    404: ". An administrator should check its address",
    406: ": it cannot answer in the form that was asked for",
    409: ": it stores none of the images, which conflict with its rules or with what it has",
    410: ": the series has been deleted",
    413: ": it takes no request this large",
    415: ": it takes no DICOM files",
}


class IncompleteSeriesError(Exception):
    """The server sent only part of a series."""


class DicomWebSession(requests.Session):
    """Corrects dicomweb-client's requests, and keeps the last response."""

    last_response: requests.Response
    """dicomweb-client returns neither the status nor the Warning header."""
    accept_override = ""
    """If set, it replaces the Accept header that dicomweb-client chose."""

    def __init__(self, proxy_url: str = "") -> None:
        """Use `proxy_url` or no proxy: requests hold patient data, so `http_proxy` is ignored."""
        super().__init__()
        self.trust_env = False  # also keeps .netrc from replacing the server's credentials
        self.proxies = {"http": proxy_url, "https": proxy_url} if proxy_url else {}
        # Without `trust_env`, requests no longer reads the site's own certificate authorities.
        self.verify = os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE") or True

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        path, separator, query = str(request.url).partition("?")
        for escaped, replacement in _QUERY_REPLACEMENTS.items():
            query = query.replace(escaped, replacement)
        request.url = path + separator + query
        prepared = super().prepare_request(request)
        prepared.headers.pop("Host", None)  # dicomweb-client's Host header omits the port
        if self.accept_override:
            prepared.headers["Accept"] = self.accept_override
        return prepared

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        self.last_response = super().send(request, **options)
        if request.method == "POST":  # the client skips a report whose media type has parameters
            media_type = self.last_response.headers.get("Content-Type", "")
            media_type = media_type.partition(";")[0].strip().lower()
            self.last_response.headers["Content-Type"] = media_type
        return self.last_response


class DicomWebClient(DICOMwebClient):
    """A client without retries or redirects, which checks what the server stored or sent."""

    def __init__(self, url: str, session: DicomWebSession) -> None:
        # The chunk size keeps a batch in one request with a length, which every server takes.
        super().__init__(url.rstrip("/"), session, timeout=TIMEOUT_S, chunk_size=16 << 20)
        self.set_http_retry_params(retry=False)
        session.headers["Accept"] = "application/dicom+json"
        session.max_redirects = 0  # send requests only to the configured URL
        self.session = session

    @property
    def has_more_results(self) -> bool:
        """Whether the last response has the warning of PS3.18 8.3.4.4.1."""
        return "additional results" in self.session.last_response.headers.get("Warning", "").lower()

    def iter_files(self, study_uid: str, series_uid: str) -> Iterator[bytes]:
        """Return the files of a series as the server stores them, while they are downloaded.

        `iter_series` would parse each file. `iter_bulkdata` yields the parts of the response as
        bytes, but cannot request DICOM files, so the session sets the Accept header.
        """
        url = f"{self.base_url}/studies/{quote(study_uid, '')}/series/{quote(series_uid, '')}"
        self.session.accept_override = _STORED_FILES
        try:
            parts = self.iter_bulkdata(url)
        finally:
            self.session.accept_override = ""
        if self.session.last_response.status_code == requests.codes.partial_content:
            raise IncompleteSeriesError
        return map(bytes, parts)

    def store_batch(self, datasets: list[Dataset]) -> None:
        """Store `datasets`, or raise `InputError` if the server refuses any.

        Status 202 means warnings or failures, and only the response body says which (PS3.18
        10.5.3).
        """
        report, response = self.store_instances(datasets), self.session.last_response
        if response.content and not report:
            raise ValueError
        missing_count = len(report.get("FailedSOPSequence") or ())
        if response.status_code == requests.codes.accepted and not missing_count:
            missing_count = len(datasets) - len(report.get("ReferencedSOPSequence") or ())
        if missing_count > 0:
            raise InputError(f"The server refused {missing_count} of {len(datasets)} images.")


class DicomWebError(InputError):
    """A failed request. It omits the original message, which contains the URL's search terms."""

    def __init__(self, error: Exception) -> None:
        response = error.response if isinstance(error, requests.HTTPError) else None
        self.status = 0 if response is None else response.status_code
        cause, self.is_transient = _describe_failure(error, self.status)
        super().__init__(f"The DICOMweb server {cause}.")


def _describe_failure(error: Exception, status: int) -> tuple[str, bool]:
    if status in (401, 403):
        return f"refused access ({status}). An administrator should check the credentials", False
    if status:
        return (
            f"answered with error {status}{_STATUS_HINTS.get(status, '')}",
            status in _TRANSIENT_STATUSES,
        )
    if isinstance(error, requests.TooManyRedirects):
        return "redirects to another address. An administrator should enter that one", False
    if isinstance(error, requests.exceptions.ProxyError):
        return "cannot be reached through its proxy. An administrator should check that", True
    if isinstance(error, requests.exceptions.SSLError):
        return "has a certificate that is not trusted", False
    if isinstance(error, requests.Timeout):
        return f"did not answer within {TIMEOUT_S:g} s", True
    if isinstance(error, requests.ConnectionError | requests.exceptions.ChunkedEncodingError):
        return "cannot be reached, or broke off", True
    if isinstance(error, IncompleteSeriesError):
        return "sent fewer images than it says the series has", True
    is_system_error = isinstance(error, OSError) and error.errno
    if is_system_error and not isinstance(error, requests.RequestException):
        raise error  # a local disk error
    return "sent a reply that is not DICOMweb", False
