"""HTTP clients that act as a coordinator and as a reader of a running site."""

import re
import time
import uuid
import zipfile
from io import BytesIO

import numpy as np
import requests

from tests.support.dicom import make_pet_series
from tests.support.site import wait_until
from tests.support.users import PASSWORD

EMAIL = "admin@example.org"
CONNECTION_ERRORS = (requests.ConnectionError, requests.exceptions.ChunkedEncodingError)


def make_scans_zip(count, shape_zyx=(24, 20, 20)):
    """Return a ZIP archive of `count` small, noisy PET series, one per patient."""
    generator, file = np.random.default_rng(1), BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number in range(count):
            series = make_pet_series(generator.gamma(25, 0.08, shape_zyx), PatientID=f"P{number}")
            for index, image in enumerate(series):
                image.save_as(content := BytesIO(), enforce_file_format=True)
                archive.writestr(f"{number}/{index}.dcm", content.getvalue())
    return file.getvalue()


class RetryingHttpClient:
    def __init__(self, verify=True):
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, verify

    def send(self, method, url, **options):
        """Send a request, retrying for up to 180 s while the site is down."""
        deadline = time.monotonic() + 180
        while True:
            try:
                response = self.session.request(method, url, timeout=180, **options)
            except CONNECTION_ERRORS:
                assert time.monotonic() < deadline, "the site stayed down"
                time.sleep(0.1)
            else:
                assert response.ok, f"{method} {url}: {response.status_code} {response.text[:500]}"
                return response

    def submit(self, url, **fields):
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', self.send("GET", url).text)[1]
        fields["csrfmiddlewaretoken"] = token
        return self.send("POST", url, data=fields, headers={"Referer": url})


class CoordinatorClient(RetryingHttpClient):
    def __init__(self, url, token=None, *, setup_link=None, verify=True):
        """Without `token`, set up the new site and authenticate as its administrator."""
        super().__init__(verify)
        self.url = url
        if token is None:
            account = {"name": "Admin", "email": EMAIL, "password": PASSWORD}
            mail = {"mail_port": 587, "mail_security": "starttls"}
            self.submit(setup_link or f"{url}/setup/", **account, **mail)
            token = re.search(r"rr_[\w-]+", self.submit(f"{url}/account/", name="Tests").text)[0]
        self.token = token
        self.session.headers["Authorization"] = f"Bearer {token}"

    def download(self, path, **query):
        return self.send("GET", f"{self.url}/api/{path}/", params=query).content

    def get(self, path, **query):
        return self.send("GET", f"{self.url}/api/{path}/", params=query).json()

    def list_objects(self, path, **query):
        page = self.get(path, page_size=1000, **query)
        assert page["next"] is None
        return page["results"]

    def post(self, path, **body):
        return self.send("POST", f"{self.url}/api/{path}/", json=body).json()

    def wait_for_job(self, job_id):
        def get_finished_job():
            job = self.get(f"jobs/{job_id}")
            return job["state"] not in ("queued", "running") and job

        job = wait_until(get_finished_job, 600, "the job")
        assert job["state"] == "done", job

    def wait_until_idle(self):
        wait_until(
            lambda: all(job["finished_at"] for job in self.list_objects("jobs")), 600, "the jobs"
        )

    def import_scans(self, archive):
        self.project = self.post("projects", name="Project")["id"]
        self.dataset = self.post("datasets", project=self.project, name="Scans")["id"]
        url = f"{self.url}/api/datasets/{self.dataset}/import/"
        self.wait_for_job(
            self.send("POST", url, files={"file": ("scans.zip", archive)}).json()["job"]
        )

    def start_denoising(self, arm="VHC"):
        denoisers = self.list_objects("denoisers", project=self.project)
        [bundled] = (denoiser["id"] for denoiser in denoisers if denoiser["name"] == "VHC")
        return self.post("denoisings", dataset=self.dataset, denoiser=bundled, name=arm)["job"]

    def open_study(self, readers):
        """Lock the PET study, and return its readers."""
        study_fields = {
            "project": self.project,
            "name": "Study",
            "template": "pet",
            "dataset": self.dataset,
        }
        self.study = self.post("studies", **study_fields)["id"]
        self.post(f"studies/{self.study}/lock")
        return self.post(f"studies/{self.study}/readers", readers=[{}] * readers)


class RemoteReaderClient(RetryingHttpClient):
    def __init__(self, link, verify=True):
        super().__init__(verify)
        self.link, self.origin = link, link.partition("/r/")[0]
        consent = {"version": 1, "specialty": "Radiology", "years_experience": 5, "agrees": "on"}
        self.send("POST", link, data=consent)
        self.send("POST", link, data={"dark": 0, "bright": 0, "anyway": "on"})

    def iter_screens(self):
        """Yield each screen that is due, once its images are ready."""

        def get_ready_state():
            state = self.send("GET", f"{self.link}state").json()["state"]
            return (state["current"] or state["rest"]["reason"] != "preparing") and state

        while screen := wait_until(get_ready_state, 900, "the images")["current"]:
            yield screen

    def download_image(self, screen, **headers):
        url = self.origin + screen["exhibit"]["panes"][0]["url"]
        return self.send("GET", url, headers=headers).content

    def submit_score(self, screen, score):
        """Submit `score` for `screen`, and wait for the site's acknowledgement."""
        answers = [{"question": "0", "value": score}]
        body = {"id": str(uuid.uuid4()), "replaces": 0, "answers": answers, "active_ms": 1000}
        self.send("POST", f"{self.link}{screen['handle']}/answers", json=body)

    def read_all(self):
        for screen in self.iter_screens():
            assert self.download_image(screen)
            self.submit_score(screen, 1 + screen["number"] % 5)
