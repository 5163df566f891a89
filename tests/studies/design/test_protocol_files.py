import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inference.errors import InputError
from studies.design.models import Study
from studies.design.protocol import read_protocol_file
from tests.support.studies import create_draft_study, make_block


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exported_protocol_imports_unchanged(cast, stills, client_of, encoding):
    study = create_draft_study(cast, make_block(stills, repeats=1), instructions="Größe\nzählt")
    client = client_of(cast.coordinator)
    text = client.get(f"/studies/{study.pk}/protocol.json").text.replace("\n", "\r\n")
    file = SimpleUploadedFile("protocol.json", text.encode(encoding))
    client.post(f"/projects/{cast.project.pk}/studies/", {"file": file})
    client.post(f"/studies/{study.pk}/copy/")
    assert [stored.protocol for stored in Study.objects.all()] == [study.protocol] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"title: x", "is JSON"),
        (b"[" * 100_000, "is JSON"),
        (b'{"title": "a", "title": "b"}', "“title” twice"),
        (b'{"title": "a", "washout": 3}', "washout: there is no such setting"),
        (b'{"title": "a", "margin": NaN}', "margin: it should be a finite"),
        (b'{"title": "a\\u0000"}', "title: it has a wrong character"),
        (b'{"titel": "a"}', "titel: there is no such setting"),
        (b"{}", "title: it is missing"),
        (b'{\n"title": "a" "seed": 1}', "line 2, column 14"),
        ('{"title": "Größe"}'.encode("cp1252"), "UTF-8"),
        (b" " * 2_000_000, "at most 1 MB"),
        (
            json.dumps(
                {"title": "a", "blocks": [{"key": "b", "name": "B", "kind": "film"}]}
            ).encode(),
            "blocks 1, kind: it should be 'volume'",
        ),
    ],
    ids=range(12),
)
def test_a_bad_protocol_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_protocol_file(content)
