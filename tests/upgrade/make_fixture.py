"""Build the upgrade fixture of commit a42604b from simulated data.

This script calls the functions of that commit, so it runs only against a checkout of it:

    PYTHONPATH=$CHECKOUT/platform:$CHECKOUT python -P make_fixture.py a42604b.tar.xz

The archive holds `home/` (a home directory on SQLite), `backup.zip`, `postgresql.sql` (the same
database on PostgreSQL) and `expected.json` (the responses of that commit's API).
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

SHAPE_ZYX = (20, 16, 16)
SPACING_MM = 7.0
LIVER_MM, LESION_MM, MISS_MM = (52, 52, 42), (42, 56, 98), (70, 35, 21)
LISTS = (
    *("projects", "datasets", "cases", "arms", "stimuli", "regions", "denoisers", "denoisings"),
    *("scenes", "renderings", "fidelity-checks", "studies", "readers", "jobs"),
)


def create_pet_dataset(project, name, case_count, *, with_regions=True):
    """Create noisy cylinders in SUV. Odd case numbers have a lesion."""
    from studies.datasets.upkeep import create_dataset

    from inference.volumes.volume import Geometry, Units, Volume
    from studies.datasets.regions import add_ellipsoid
    from studies.datasets.store import get_arm, get_case, store_volume

    dataset = create_dataset(project, None, name, simulated=True)
    rng = np.random.default_rng(case_count)
    z, y, x = np.indices(SHAPE_ZYX) * SPACING_MM
    body = np.hypot(x - 52, y - 52) < 50
    lesion = np.linalg.norm(np.stack([x, y, z], axis=-1) - LESION_MM, axis=-1) < 9
    for number in range(1, case_count + 1):
        case = get_case(dataset, f"{name} {number}", weight_kg=60.0 + 5 * number, height_m=1.7)
        case.modality, case.dose_bq = "PT", 3.7e8
        case.save()
        activity = body * 2.0 + lesion * (number % 2) * (4 + number)
        voxels = np.round(activity * rng.gamma(60, 1 / 60, SHAPE_ZYX) * 32) / 32
        volume = Volume(voxels.astype(np.float32), Geometry((SPACING_MM,) * 3), Units.SUV)
        store_volume(case, get_arm(dataset, "Standard"), volume, {"simulated": True})
        if with_regions:
            add_ellipsoid(case, "Liver", "liver", LIVER_MM)
            if number % 2:
                add_ellipsoid(case, "Lesion", "lesion", LESION_MM, (9, 9, 9))
    return dataset


def create_study(user, project, name, *blocks):
    from studies.design import lifecycle
    from studies.design.protocol import Protocol

    primary = blocks[0].questions[0].key
    options = {"seed": 1, "min_gap": 1, "consent": "First consent text.", "primary": primary}
    return lifecycle.create_study(
        user, project, name, Protocol(title=name, blocks=blocks, **options)
    )


def add_readers(user, phase, count):
    from studies.design.invitations import invite
    from studies.design.reader_lists import Invitee

    invitees = [
        Invitee(f"Simulated reader {number}", f"reader{number}@example.org")
        for number in range(1, count + 1)
    ]
    readers = invite(user, phase, invitees)
    phase.readers.update(simulated=True)
    return readers


def submit_consent(reader):
    from studies.design.links import personal_path
    from studies.design.models import Phase

    version = Phase.objects.get(pk=reader.phase_id).protocol.consent_version
    consent = {"version": version, "specialty": "Radiology", "years_experience": 5, "agrees": "on"}
    for form in (consent, {"dark": 0, "bright": 0, "anyway": "on"}):
        assert create_client().post(personal_path(reader), form).status_code == 302


def submit_answers(reader, screen_count=None):
    """Answer the first `screen_count` screens (default: all), with a bias against Standard."""
    from studies.design.questions import ForcedChoice, Marks, Scale
    from studies.reading.answers import Answer, save_answers
    from studies.reading.items import Sheet

    submit_consent(reader)
    rng, protocol = np.random.default_rng(reader.number), reader.phase.protocol
    for screen in reader.scheduled()[:screen_count]:
        answers, bias = [], int(screen.left.arm != "Standard")
        has_lesion = screen.case.regions.filter(kind="lesion").exists()
        for question in protocol.block(screen.block).questions:
            if isinstance(question, Marks):
                is_hit = has_lesion and rng.random() < 0.6 + 0.3 * bias
                voxel = Sheet(protocol, screen).voxel_at(LESION_MM if is_hit else MISS_MM)
                fields = {"marks": [{"voxel": voxel, "rating": int(rng.integers(1, 5)) + is_hit}]}
            elif isinstance(question, Scale):
                offset = has_lesion if question.detection else bias
                fields = {"value": int(rng.integers(1, len(question.labels))) + offset}
            elif isinstance(question, ForcedChoice):
                fields = {"value": str(rng.choice(["left", "right"]))}
            else:
                fields = {"value": "Simulated comment, with “quotes” and ü"}
            answers.append(Answer(question=question.key, **fields))
        save_answers(screen, answers, active_ms=int(rng.integers(900, 9000)))


def create_client(**headers):
    from django.test import Client

    return Client(headers={"Host": "127.0.0.1", **headers})


def create_pet_studies(user, dataset):
    """Create a draft, two unblinded studies, and a locked study with a pilot and an amendment."""
    from studies.design import invitations, library, lifecycle
    from studies.design.amendments import amend
    from studies.design.protocol import Block
    from studies.results.exclusions import decide
    from studies.results.truth import upload_truth
    from tests.support.jobs import run_jobs

    def create_block_study(name, *questions):
        source = {"dataset": dataset.name, "arms": ("Standard", "Smoothed"), "repeats": 1}
        block = Block(key="main", name="Main", questions=questions, **source)
        return create_study(user, dataset.project, name, block)

    create_block_study("Draft", library.QUALITY)
    for name in ("Closed with regions", "Closed with a truth table"):
        study = create_block_study(name, library.LESIONS, library.SUSPICION, library.QUALITY)
        phase = lifecycle.lock_study(user, study)
        run_jobs()
        for reader in add_readers(user, phase, 4):
            submit_answers(reader)
        if "table" in name:  # case 5 has a lesion region, but is negative in the table
            rows = [f"PET {n},1,42,56,98" if n in (1, 3) else f"PET {n},0,,," for n in range(1, 7)]
            upload_truth(user, phase, "\n".join(["case,truth,x_mm,y_mm,z_mm", *rows]).encode())
            decide(user, reader, "Simulated exclusion", excluded=True)
        lifecycle.close_study(user, study)
        lifecycle.unblind_study(user, study)

    study = create_block_study("Locked", library.QUALITY, library.COMMENT)
    pilot = lifecycle.start_pilot(user, study)
    run_jobs()
    for reader in add_readers(user, pilot, 2):
        submit_answers(reader)
    phase = lifecycle.lock_study(user, study)
    run_jobs()
    finished, partial, reissued, revoked, _unstarted = add_readers(user, phase, 5)
    submit_answers(finished)
    amend(user, study, study.protocol.changed(consent="Second consent text."), "New consent text")
    submit_answers(partial, 5)
    lifecycle.withdraw_case(user, study, dataset.cases.get(label="PET 6"), "Simulated withdrawal")
    invitations.reissue_link(user, reissued)
    invitations.revoke_link(user, revoked)
    invitations.set_open_link(user, phase, 10)
    return phase


def create_survey(user, project):
    """Render a CT phantom, and create an unblinded survey on its stills and videos."""
    from studies.results.jobs import keep_study_measured

    from studies.design import lifecycle
    from studies.design.presets import rendering_survey
    from studies.scenes.options import Options
    from studies.scenes.renderings import start_rendering
    from studies.scenes.scenes import save_scene
    from tests.support.jobs import run_jobs
    from tests.support.scenes import stored_ct

    scene = save_scene(stored_ct(project), "Bones", user, preset="bone")
    options = Options(width=16, height=16, max_spp=40, filters=("gaussian",))
    rendering = start_rendering(project, "Renders", [scene], options, user)
    run_jobs()
    study = lifecycle.create_study(user, project, "Survey", rendering_survey(rendering.dataset))
    phase = lifecycle.lock_study(user, study)
    run_jobs()
    for reader in add_readers(user, phase, 3):
        submit_answers(reader)
    lifecycle.close_study(user, study)
    lifecycle.unblind_study(user, study)
    keep_study_measured(phase, user)
    run_jobs()
    return scene


def upload_box_filter(user, project, name):
    """Upload an ONNX model that averages three neighbouring voxels."""
    from django.core.files.base import ContentFile
    from onnx import TensorProto, helper

    from studies.experiments.denoisers import upload_model

    shape = [1, 1, "z", "y", "x"]
    ends = [[helper.make_tensor_value_info(end, TensorProto.FLOAT, shape)] for end in "xy"]
    node = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[1, 1, 3], pads=[0, 0, 1] * 2)
    graph = helper.make_graph([node], name, *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return upload_model(project, user, ContentFile(model.SerializeToString()), name=name)


def start_fidelity_check(user, dataset, denoiser):
    from inference.lesions.recipe import Recipe
    from studies.fidelity.checking import start_check

    recipe = Recipe(diameters_mm=(10,), contrasts=(4,))
    start_check(dataset, user, denoiser, recipe, cases=1, lesions_of_each_kind=2)
    return recipe


def queue_jobs(user, scene, locked_phase, client):
    """Leave jobs queued, on datasets that no unblinded study uses."""
    from django.core.files.base import ContentFile
    from django.utils import timezone
    from studies.datasets.upkeep import create_dataset
    from studies.fidelity.inserting import start_inserting

    from studies.core.models import Job
    from studies.design import invitations, library, lifecycle
    from studies.design.protocol import Block
    from studies.experiments import denoisers, denoising, livers, measuring, simulation
    from studies.scenes.denoisers.comparisons import start_comparison
    from studies.scenes.options import Options
    from studies.scenes.renderings import add_filter, start_rendering
    from studies.scenes.scenes import save_scene
    from tests.support.jobs import run_jobs
    from tests.support.remote import scans_zip

    project = locked_phase.study.project
    options = Options(width=16, height=16, max_spp=12, videos=False, filters=())
    unfiltered = start_rendering(project, "Unfiltered renders", [scene], options, user)
    run_jobs()
    unfiltered.refresh_from_db()
    add_filter(unfiltered, "gaussian", user)
    start_rendering(project, "Queued renders", [scene], options, user)
    save_scene(scene.volume, "Queued preview", user, preset="bone")
    plan = {"views": 1, "side": 32, "clip_frames": 2, "clip_side": 32, "reference_spp": 16}
    inputs = {"volumes": [scene.volume], "filters": [], "timed_size": (32, 32)}
    start_comparison(project, user, name="Queued comparison", **inputs, **plan)

    dataset = create_pet_dataset(project, "Queued", 2)
    gaussian = denoisers.denoisers_of(project).get(name="Gaussian")
    measuring.keep_measured(dataset, user)
    denoising.denoise_dataset(dataset, user, gaussian)
    recipe = start_fidelity_check(user, dataset, gaussian)
    start_inserting(dataset, user, recipe, most_in_a_case=1)
    livers.start_proposing(create_pet_dataset(project, "Unlabelled", 1, with_regions=False), user)
    simulation.start_simulation(project, user, "Queued simulation", 1)

    source = {"dataset": dataset.name, "arms": ("Standard",), "questions": (library.QUALITY,)}
    study = create_study(user, project, "Unprepared", Block(key="main", name="Main", **source))
    preparation = lifecycle.lock_study(user, study).preparation
    interrupted = {"state": Job.State.RUNNING, "attempt": 1, "lease_until": timezone.now()}
    Job.objects.filter(pk=preparation.pk).update(**interrupted)
    invitations.email_links(user, locked_phase, list(locked_phase.readers.all()))

    upload_box_filter(user, project, "Queued model")
    target = create_dataset(project, user, "Queued import", simulated=True)
    upload = ContentFile(scans_zip(1, (4, 8, 8)), "scans.zip")
    assert client.post(f"/api/datasets/{target.pk}/import/", {"file": upload}).status_code == 202


def record_responses(client, pet_dataset):
    """Return the API's responses by path: JSON values, CSV text and SHA-256 digests of files."""
    from studies.design.models import Phase

    responses = {"json": {}, "csv": {}, "sha256": {}, "lists": {}}

    def record_response(kind, path):
        response = client.get(path)
        if response.status_code == 400 and "/export/" in path:  # the phase has no such export
            return
        assert response.status_code == 200, (path, response.content)
        content = response.getvalue()
        if kind == "sha256":
            responses[kind][path] = hashlib.sha256(content).hexdigest()
        else:
            responses[kind][path] = content.decode() if kind == "csv" else json.loads(content)

    for phase in Phase.objects.exclude(readers=None):
        root, query = f"/api/results/{phase.study_id}/", f"?phase={phase.pk}"
        record_response("json", root + query)
        for name in ("answers", "codebook", "imrmc", "marks", "truth", "measurements"):
            record_response("csv", f"{root}export/{query}&file={name}.csv")
    record_response("json", f"/api/evaluations/{pet_dataset.pk}/")
    record_response("csv", f"/api/evaluations/{pet_dataset.pk}/measurements/")
    for name in LISTS:
        responses["lists"][name] = client.get(f"/api/{name}/?page_size=1000").json()["results"]
    for stimulus in responses["lists"]["stimuli"]:
        record_response("sha256", f"/api/stimuli/{stimulus['id']}/file/")
    return responses


def build_site():
    """Fill the site in READROOM_HOME, and return what a later version must reproduce."""
    from readroom.bootstrap import setup_django

    setup_django()
    from django.utils.module_loading import autodiscover_modules
    from tests.support.cast import PASSWORD

    from studies.core.jobs.start import Work
    from studies.core.models import Site, User
    from studies.core.projects import create_project
    from studies.core.tokens import issue_api_token
    from studies.design.links import open_path, personal_path
    from studies.design.models import Reader
    from studies.experiments.denoisers import denoisers_of
    from studies.experiments.denoising import denoise_dataset
    from tests.support.jobs import run_jobs

    mail = {"mail_host": "127.0.0.1", "mail_security": "none", "mail_from": "site@example.org"}
    Site(id=1, public_url="http://readroom.example.org", **mail).save()
    user = User.objects.create_superuser("admin@example.org", PASSWORD, name="Administrator")
    project, token = create_project(user, "Simulated data"), issue_api_token(user, "Script")
    dataset = create_pet_dataset(project, "PET", 6)
    upload_box_filter(user, project, "Smoothed")
    run_jobs()
    denoise_dataset(dataset, user, denoisers_of(project).get(name="Smoothed"))
    start_fidelity_check(user, dataset, denoisers_of(project).get(name="Gaussian"))
    run_jobs()
    locked_phase = create_pet_studies(user, dataset)
    scene = create_survey(user, project)
    client = create_client(Authorization=f"Bearer {token}")
    queue_jobs(user, scene, locked_phase, client)
    autodiscover_modules("tasks")
    definitions = {
        value.name
        for name, module in list(sys.modules.items())
        if name.startswith("studies.")
        for value in vars(module).values()
        if isinstance(value, Work)
    }
    responses = record_responses(client, dataset)
    # The copy of the bundled model is 2.3 MB. A project without it gets it again on first use.
    denoisers_of(project).filter(source="bundled").delete()
    listed = responses["lists"]["denoisers"]
    listed[:] = [denoiser for denoiser in listed if denoiser["source"] != "bundled"]
    return responses | {
        "token": token,
        "open_link": open_path(locked_phase),
        "revoked_link": personal_path(Reader.objects.exclude(revoked_at=None).get()),
        "job_paths": sorted(definitions),
    }


def dump_postgresql(backup_path):
    """Restore `backup_path` on a temporary PostgreSQL server, and return its SQL dump."""
    from tests.support.commands import readroom
    from tests.support.servers import postgresql

    with TemporaryDirectory() as home, postgresql(fsync=False) as url:
        readroom("restore", backup_path, READROOM_HOME=home, DATABASE_URL=url)
        command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
        lines = BytesIO(subprocess.check_output(command))
    return b"".join(line for line in lines if not line.startswith(b"\\"))  # psql's own commands


def remove_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def write_fixture(archive_path, directory):
    from django.db import connection

    from tests.support.commands import readroom

    os.environ["READROOM_HOME"] = str(directory / "home")
    (directory / "expected.json").write_text(json.dumps(build_site()))
    readroom("backup", directory / "backup.zip")
    connection.close()
    shutil.rmtree(directory / "home/queue")  # messages hold the host name; workers resend jobs
    (directory / "postgresql.sql").write_bytes(dump_postgresql(directory / "backup.zip"))
    with tarfile.open(archive_path, "w:xz") as archive:
        archive.add(directory, ".", filter=remove_owner)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        write_fixture(Path(sys.argv[1]), Path(temporary_directory))
