"""Stores each arm's origin, and the baseline and reference arms that were inferred until now."""

import re

from django.db import migrations
from django.db.models import Q

REFERENCE_NAME = re.compile(r"(high|full)[ _-]?(count|dose)|reference|truth|100 ?%", re.IGNORECASE)


def get_denoised_provenance(denoising, image_provenance):
    """The `Denoising` row is missing where the source arm was deleted."""
    if denoising:
        denoiser = denoising.denoiser
        provenance = {"source_arm_id": str(denoising.source_arm_id)}
        image_provenance = {
            "denoiser": denoiser.name,
            "denoiser_id": str(denoiser.pk),
            "input_arm": denoising.source_arm.name,
            "fwhm_mm": denoiser.fwhm_mm,
            "model_sha256": denoiser.sha256,
            "trained_on_simulation": denoiser.card.get("simulated"),
        }
    else:
        provenance = {}
    provenance |= {
        "denoiser": image_provenance["denoiser"],
        "denoiser_id": image_provenance["denoiser_id"],
        "source_arm": image_provenance.get("input_arm", ""),
    }
    if fwhm_mm := image_provenance.get("fwhm_mm"):
        return provenance | {"method": "gaussian", "fwhm_mm": fwhm_mm}
    return provenance | {
        "method": "model",
        "model_sha256": image_provenance.get("model_sha256", ""),
        "trained_on_simulation": bool(image_provenance.get("trained_on_simulation")),
    }


def get_rendered_provenance(image_provenance):
    """The long render that serves as the reference is the only image without a `model`."""
    model = image_provenance.get("model")
    if model is None:
        return {"method": "none"}
    provenance = {key: image_provenance[key] for key in ("spp", "model_sha256") if key in image_provenance}
    if model == "none":
        return provenance | {"method": "none"}
    if model == "gaussian":
        return provenance | {"method": "gaussian", "denoiser": "Gaussian"}
    return provenance | {"method": "model", "denoiser": model}


def get_origin(arm, denoising):
    image_provenance = arm.stimuli.order_by("created_at").values_list("provenance", flat=True).first()
    if denoising or "denoiser_id" in (image_provenance or {}):
        return "denoised", get_denoised_provenance(denoising, image_provenance)
    if image_provenance is None:
        return "imported", {}
    if "renderer" in image_provenance:
        return "rendered", get_rendered_provenance(image_provenance)
    if "lesions" in image_provenance or "finding" in image_provenance:
        return "inserted", {}
    if image_provenance.get("simulated") or "phantom_seed" in image_provenance:
        return "simulated", {}
    return "imported", {}


def store_roles_and_origins(apps, schema_editor):
    denoisings = {each.arm_id: each for each in apps.get_model("experiments", "Denoising").objects.all()}
    chosen_references = dict(
        apps.get_model("experiments", "Evaluation").objects.values_list("dataset", "reference_arm")
    )
    for dataset in apps.get_model("datasets", "Dataset").objects.all():
        arms = list(dataset.arms.order_by("created_at"))
        for arm in arms:
            arm.origin, arm.provenance = get_origin(arm, denoisings.get(arm.pk))
            arm.save(update_fields=["origin", "provenance"])
        rendered = [arm for arm in arms if arm.origin == "rendered"]
        if rendered:
            references = [arm for arm in rendered if arm.stimuli.exclude(provenance__has_key="model").exists()]
        else:
            candidates = [arm for arm in arms if arm.pk not in denoisings]
            references = [arm for arm in candidates if REFERENCE_NAME.search(arm.name)] or candidates
            dataset.baseline_arm = next(iter(arms), None)
        dataset.reference_arm_id = chosen_references.get(dataset.pk) or next(
            (arm.pk for arm in references), None
        )
        dataset.save(update_fields=["baseline_arm", "reference_arm"])


def unmark_real_datasets(apps, schema_editor):
    """Inserted lesions, their crops and renderings are simulated only if every subject is."""
    datasets = apps.get_model("datasets", "Dataset").objects.filter(simulated=True)
    cases = apps.get_model("datasets", "Case").objects
    # A queued rendering has its cases, but no arm yet.
    is_derived = Q(arms__origin__in=["inserted", "rendered"]) | Q(arms=None, cases__isnull=False)
    derived = datasets.filter(is_derived).distinct()
    sources = datasets.exclude(pk__in=derived.values("pk"))
    simulated_subjects = {
        *cases.filter(dataset__in=sources).values_list("subject", flat=True),
        # Inserting lesions copies the regions, which outlive a deleted source dataset.
        *cases.filter(regions__origin="Simulated").values_list("subject", flat=True),
    }
    for dataset in list(derived):
        if set(dataset.cases.values_list("subject", flat=True)) - simulated_subjects:
            dataset.simulated = False
            dataset.save(update_fields=["simulated"])


class Migration(migrations.Migration):
    dependencies = [
        ("datasets", "0002_arm_roles_and_origins"),
        ("experiments", "0001_initial"),
    ]

    operations = [
        migrations.RunPython(store_roles_and_origins, migrations.RunPython.noop),
        migrations.RunPython(unmark_real_datasets, migrations.RunPython.noop),
    ]
