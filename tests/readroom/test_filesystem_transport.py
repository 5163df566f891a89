from uuid import uuid4

import pytest
from kombu import Connection

from readroom.filesystem_transport import CrashSafeTransport


@pytest.fixture
def broker(tmp_path):
    options = {"data_folder_in": str(tmp_path), "data_folder_out": str(tmp_path)}
    with Connection(transport=CrashSafeTransport, transport_options=options) as connection:
        yield connection


@pytest.mark.parametrize("content", ["", '{"body'])
def test_transport_skips_a_truncated_message(broker, tmp_path, content):
    (tmp_path / f"0_{uuid4()}.short.msg").write_text(content)
    queue = broker.SimpleQueue("short", no_ack=True)
    queue.put("whole")
    assert queue.get(timeout=300).payload == "whole"
    assert not list(tmp_path.iterdir())


def test_transport_does_not_catch_a_consumers_error(broker):
    def fail_on_message(body, message):
        raise ValueError(body)

    queue = broker.SimpleQueue("short", no_ack=True)
    queue.consumer.register_callback(fail_on_message)
    queue.put("from the consumer")
    with pytest.raises(ValueError, match="from the consumer"):
        queue.get(timeout=300)
