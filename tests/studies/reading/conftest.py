import pytest

from studies.design.links import get_personal_path
from tests.support.reader import wait_for_screen


@pytest.fixture
def open_reading_room(transactional_db, live_server, new_page):
    """Return a function that opens a new page at the reader's first open screen."""

    def open_room(reader, **options):
        page = new_page(**options)
        page.goto(live_server.url + get_personal_path(reader))
        assert wait_for_screen(page)
        return page

    return open_room
