from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.support.commands import run_readroom

CHECK_OBJECT = "from django.core.files.storage import default_storage as s; s.exists('scan')"


@pytest.mark.parametrize(
    ("variable", "is_proxied"), [("http_proxy", False), ("READROOM_S3_PROXY", True)]
)
def test_s3_uses_only_the_proxy_that_was_set_for_it(variable, is_proxied):
    targets = []

    class Handler(BaseHTTPRequestHandler):
        """Both the S3 endpoint and the proxy: a request for a proxy has an absolute target."""

        def do_HEAD(self):
            targets.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        environment = {"READROOM_S3_BUCKET": "files", "AWS_ENDPOINT_URL": url, variable: url}
        environment |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        environment |= {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "", "NO_PROXY": ""}
        try:
            run_readroom("manage", "shell", "-c", CHECK_OBJECT, **environment)
        finally:
            server.shutdown()
    assert targets == [f"{url if is_proxied else ''}/files/scan"]
