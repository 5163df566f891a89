import json
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import call_command

from tests.support.commands import build_user_environment
from tests.support.remote import CoordinatorClient, RemoteReaderClient, make_scans_zip
from tests.support.site import run_site

OWNERS = {
    "projects": "project",
    "datasets": "dataset",
    "cases": "case",
    "arms": "arm",
    "stimuli": "stimulus",
    "denoisers": "denoiser",
    "studies": "study",
    "readers": "reader",
    "imports": "import",
    "jobs": "job",
}
SAME_ID = {"evaluations": "dataset", "results": "study"}
HOOKS = """
import json, os, schemathesis
IDS, OWNERS = json.loads(os.environ["REAL_IDS"])

@schemathesis.hook
def map_case(context, case):
    owner = OWNERS.get(case.path.split("/")[2])
    if owner and "id" in (case.path_parameters or {}) and case.method.upper() != "DELETE":
        case.path_parameters["id"] = IDS[owner]
    if isinstance(case.body, dict):
        case.body.update({name: IDS[name] for name in IDS.keys() & case.body.keys()})
    return case
"""


@pytest.mark.django_db
def test_openapi_schema_is_valid_without_warnings(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")


def test_a_list_refuses_a_filter_that_it_does_not_have(cast, client_of):
    response = client_of(cast.coordinator).get("/api/stimuli/", {"dataset": cast.project.pk})
    assert response.status_code == 400
    assert "only case, arm" in response.json()["detail"]


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(tmp_path):
    """Requests get the ids of real rows, so that they reach past the look-up."""
    home = tmp_path / "home"
    with run_site(home) as url:
        coordinator = CoordinatorClient(url)
        coordinator.import_scans(make_scans_zip(3))
        coordinator.wait_for_job(coordinator.start_denoising())
        RemoteReaderClient(coordinator.open_study(readers=1)[0]["link"]).read_all()
        ids = {name: coordinator.list_objects(path)[0]["id"] for path, name in OWNERS.items()}
    (tmp_path / "hooks.py").write_text(HOOKS)
    with run_site(home, "serve", "--no-worker") as url:  # the jobs that it starts only queue
        run = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/api/schema/"),
                *("--header", f"Authorization: Bearer {coordinator.token}"),
                *("--checks", "not_a_server_error", "--phases", "coverage,fuzzing"),
                *("--max-examples", "15", "--seed", "1", "--suppress-health-check", "all"),
            ],
            env=build_user_environment(
                SCHEMATHESIS_HOOKS="hooks",
                REAL_IDS=json.dumps([ids, OWNERS | SAME_ID]),
                NO_PROXY="127.0.0.1",
            ),
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-6000:] + (home / "output.log").read_text()[-6000:]
