import re
import subprocess

from studies.core.tokens import issue_api_token
from studies.datasets.importing import uploads
from tests.support.commands import build_user_environment
from tests.support.dataset_factories import zip_directory
from tests.support.dicom import make_pet_series, write_series
from tests.support.jobs import run_jobs
from tests.support.requirements import REPOSITORY_ROOT, require_program


def test_api_doc_shell_examples_import_a_series(live_server, tmp_path, cast, dataset, monkeypatch):
    require_program("curl"), require_program("jq")
    monkeypatch.setattr(uploads, "PART_BYTES", 900)
    content = zip_directory(write_series(tmp_path / "scans", make_pet_series())).read()
    (tmp_path / "scans.zip").write_bytes(content)
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (REPOSITORY_ROOT / "docs/api.md").read_text(), re.S)
    )
    token = issue_api_token(cast.coordinator, "Docs")
    stdout = subprocess.check_output(
        ["bash", "-euc", script.replace("http://127.0.0.1:8000", live_server.url)],
        env=build_user_environment(READROOM_TOKEN=token, DATASET=dataset.pk, no_proxy="*"),
        cwd=tmp_path,
        text=True,
    )
    assert cast.project.name in stdout
    run_jobs()
    statuses = {file_import.outcomes[0]["status"] for file_import in dataset.imports.all()}
    assert statuses == {"added", "already there"}
