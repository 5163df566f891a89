"""Arms stored by commit a42604b get their origins, and keep the reference that it inferred."""

import sqlite3
from contextlib import closing

from tests.support.released_site import ReleasedSite

RELEASED_EDITS = """
    -- Real scans, with a denoised arm that lost its recipe and has a reference-like name.
    UPDATE datasets_dataset SET simulated = 0 WHERE name = 'PET';
    UPDATE datasets_region SET origin = 'Mask';
    DELETE FROM experiments_denoising
        WHERE arm_id = (SELECT id FROM datasets_arm WHERE name = 'Smoothed');
    UPDATE datasets_arm SET name = 'Full-dose AI' WHERE name = 'Smoothed';
"""


def test_migration_stores_roles_origins_and_real_data(tmp_path, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    site = ReleasedSite(tmp_path)
    with closing(sqlite3.connect(site.home / "readroom.sqlite3")) as connection:
        connection.executescript(RELEASED_EDITS)
    with site.serve("--no-worker") as client:
        datasets = {dataset["name"]: dataset for dataset in client.list_objects("datasets")}

    def get_roles(name):
        arm_names = {arm["id"]: arm["name"] for arm in datasets[name]["arms"]}
        return [arm_names.get(datasets[name][key]) for key in ("baseline_arm", "reference_arm")]

    def get_arms(name):
        return {arm["name"]: arm for arm in datasets[name]["arms"]}

    assert get_roles("PET") == ["Standard", "Full-dose AI"]
    assert get_roles("Queued") == ["Standard", "Standard"]
    assert get_roles("Queued simulation") == ["Standard", "High count"]
    assert get_roles("Renders")[0] is None
    orphan = get_arms("PET")["Full-dose AI"]
    assert orphan["origin"] == "denoised"
    assert orphan["description"].startswith("Standard through Smoothed")
    assert get_arms("Queued")["Gaussian"]["description"] == "Standard through Gaussian (6 mm FWHM)"
    rendered = get_arms("Renders")["Gaussian 10 SPP"]
    assert rendered["origin"] == "rendered"
    assert rendered["provenance"].items() >= {"method": "gaussian", "spp": 10}.items()
    [gallery] = (name for name in datasets if name.startswith("Worst cases"))
    assert {arm["origin"] for arm in datasets[gallery]["arms"]} == {"inserted"}
    assert not datasets[gallery]["simulated"]
    assert datasets["Queued"]["simulated"]
