import pytest
from django.urls import reverse

from studies.experiments.denoising import plan_denoising
from studies.experiments.runs import start_training


@pytest.fixture
def requests(cast, dataset, vhc):
    project = cast.project.pk
    run = start_training(cast.project, None, name="Run", source="simulation")

    def reverse_routes(**arguments):
        return [
            reverse(f"experiments:{n.replace('_', '-')}", args=[a]) for n, a in arguments.items()
        ]

    read_urls = reverse_routes(
        denoisers=project,
        count_levels=project,
        denoiser=vhc.pk,
        download=vhc.pk,
        evaluation=dataset.pk,
        measurements=dataset.pk,
        report=dataset.pk,
        slices=dataset.cases.first().pk,
        run=run.pk,
        run_csv=run.pk,
    )
    read_urls += [f"/api/denoisers/{vhc.pk}/{end}" for end in ("", "file/")]
    read_urls += [f"/api/evaluations/{dataset.pk}/{end}" for end in ("", "measurements/")]
    read_urls += [f"/api/training-runs/{run.pk}/{end}" for end in ("", "cross-validation/")]
    write_urls = reverse_routes(
        denoisers=project,
        train=project,
        denoise=dataset.pk,
        reference=dataset.pk,
        propose_livers=dataset.pk,
        delete_denoiser=vhc.pk,
        complete=plan_denoising(dataset, vhc).pk,
    )
    write_urls.append(reverse("experiments:new-run", args=[project, "simulation"]))
    write_urls += [f"/api/{name}/" for name in ("denoisings", "simulations", "training-runs")]
    write_urls += ["/api/denoisers/gaussian/", f"/api/evaluations/{dataset.pk}/livers/"]
    body = {"project": project, "dataset": dataset.pk, "denoiser": vhc.pk, "name": "New"}
    body |= {"form": "gaussian", "fwhm_mm": 3, "cases": 1, "source": "simulation"}
    return read_urls, write_urls, body


@pytest.mark.parametrize(
    ("role", "read_status", "write_status"),
    [("statistician", 200, 403), ("reader", 403, 403), ("outsider", 404, 404)],
)
def test_only_staff_read_and_only_coordinators_write(
    cast, client_of, requests, role, read_status, write_status
):
    read_urls, write_urls, body = requests
    client = client_of(getattr(cast, role))
    assert {url: client.get(url).status_code for url in read_urls} == dict.fromkeys(
        read_urls, read_status
    )
    statuses = {url: client.post(url, body).status_code for url in write_urls}
    assert statuses == dict.fromkeys(write_urls, write_status)
