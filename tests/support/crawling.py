"""A project with long names, and a crawler of its pages."""

import re
from html import unescape
from urllib.parse import urljoin, urlsplit

from studies.core.models import Site, User
from studies.core.projects import add_member
from studies.design import invitations
from studies.design.lifecycle import close_study, unblind_study
from studies.design.reader_lists import Invitee
from tests.support.scenes import store_ct_volume
from tests.support.scripted_responses import make_quality_answers, simulate_reading
from tests.support.studies import (
    create_draft_study,
    create_locked_phase,
    create_small_dataset,
    make_block,
)

LONG_NAME = "FDG_wholebody_lowdose_reconstruction_2026_site_B_anonymised_final_version_2"
LONG_EMAIL = "nuclear.medicine.research.coordination@radiology.university-hospital.example.org"


def fill_project(cast):
    cast.project.name = LONG_NAME
    cast.project.save()
    User.objects.filter(pk=cast.coordinator.pk).update(is_admin=True)
    Site.objects.create(id=1, mail_host="127.0.0.1")
    add_member(cast.coordinator, cast.project, LONG_EMAIL, ["statistician"])
    block = make_block(
        create_small_dataset(cast.project, name=LONG_NAME, arms=["standard", LONG_NAME])
    )
    store_ct_volume(cast.project)
    simulate_reading(finished := create_locked_phase(cast, block), 2, make_quality_answers)
    close_study(cast.coordinator, finished.study)
    unblind_study(cast.coordinator, finished.study)
    invitations.invite_readers(
        cast.coordinator, create_locked_phase(cast, block), [Invitee(LONG_NAME, LONG_EMAIL)]
    )
    create_draft_study(cast, block)


def crawl_pages(client):
    """Return the HTML by path, for one object of each route and for every study and dataset."""
    pages, pending_paths, visited_routes = {}, ["/"], set()
    while pending_paths:
        path = pending_paths.pop()
        route = re.sub(r"(?<!studies)(?<!datasets)/[\da-f-]{36}", "", path)
        if route in visited_routes or re.search(r"\.\w+$|/api/|/files?/|/dicom/", path):
            continue
        visited_routes.add(route)
        response = client.get(path, follow=True)
        assert response.status_code == 200, path
        pages[path] = response.content.decode()
        links = re.findall(r'<a [^>]*href="([^"]+)"', pages[path])
        pending_paths += [urlsplit(urljoin(path, unescape(link))).path for link in links]
    return pages
