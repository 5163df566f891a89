"""A mock DICOMweb server, and builders of its responses."""

import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from inference.volumes.dicom import web
from tests.support.dicom import make_item


@contextmanager
def serve_mock_archive(respond):
    """Yield a client of a loopback server, and the list of requests that the server receives.

    `respond(path, query, request_count)` returns a status, a media type, a body and any headers.
    """
    calls = []

    class MockArchiveHandler(BaseHTTPRequestHandler):
        def handle_request(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            calls.append(self)
            url = urlsplit(self.path)
            status, media_type, body, *headers = respond(url.path, parse_qs(url.query), len(calls))
            self.send_response(status)
            self.send_header("Content-Type", media_type)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = handle_request

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), MockArchiveHandler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield web.DicomWebArchive(f"http://127.0.0.1:{server.server_port}"), calls
        finally:
            server.shutdown()


def make_series_response(numbers, images=6):
    entries = [
        {
            "0020000D": {"Value": ["1.2"]},
            "0020000E": {"Value": [f"1.2.{n}"]},
            "00201209": {"Value": [images]},
        }
        for n in numbers
    ]
    return 200, "application/dicom+json", json.dumps(entries).encode()


def make_multipart_response(datasets):
    body = b""
    for dataset in datasets:
        dataset.save_as(encoded := io.BytesIO(), enforce_file_format=True)
        body += b"--cut\r\nContent-Type: application/dicom\r\n\r\n" + encoded.getvalue() + b"\r\n"
    return 200, 'multipart/related; type="application/dicom"; boundary=cut', body + b"--cut--"


def make_store_report(stored, failed=0):
    tags = {
        "ReferencedSOPSequence": [make_item()] * stored,
        "FailedSOPSequence": [make_item()] * failed,
    }
    return "application/dicom+json; charset=utf-8", make_item(**tags).to_json().encode()
