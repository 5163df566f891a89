"""Stores version 1 of the results of every ended phase, from the inputs that it used until now.

It runs before any later migration of the datasets, and repeats the rules by which the initial
schema selected a reference arm, a truth table and measurements, so that no result changes.
"""

import re
from collections import defaultdict

from django.db import migrations
from django.db.models import Q

from studies.tables.labels import fold
from studies.tables.numbers import MISSING

REFERENCE_NAME = re.compile(r"(high|full)[ _-]?(count|dose)|reference|truth|100 ?%", re.IGNORECASE)
REASON = "Frozen when Readroom was upgraded. Earlier changes are in the audit log only."


def get_case_inputs(apps, phase):
    case_ids = set(phase.stimuli.values_list("case", flat=True))
    cases = apps.get_model("datasets", "Case").objects.filter(
        dataset__in=phase.stimuli.values("case__dataset")
    )
    inputs, subjects_by_label = {}, defaultdict(dict)
    for case in cases.select_related("subject").order_by("label"):
        subject = case.subject
        namesakes = subjects_by_label[fold(subject.label)]
        index = namesakes.setdefault(subject.pk, len(namesakes))
        is_ambiguous = index or subject.label.casefold() in MISSING
        if case.pk in case_ids:
            inputs[str(case.pk)] = {
                "label": case.label,
                "subject_id": str(subject.pk),
                "subject_name": f"{subject.label}#{index}" if is_ambiguous else subject.label,
                "sex": subject.sex,
                "age_years": subject.age_years,
                "weight_kg": subject.weight_kg,
                "height_m": subject.height_m,
                "dose_bq": case.dose_bq,
            }
    return inputs


def get_reference_arm(apps, dataset_id):
    evaluations = apps.get_model("experiments", "Evaluation").objects.filter(dataset=dataset_id)
    if chosen := evaluations.exclude(reference_arm=None).first():
        return chosen.reference_arm
    arms = apps.get_model("datasets", "Arm").objects.filter(dataset=dataset_id, denoising=None)
    arms = list(arms.order_by("created_at"))
    return next((arm for arm in arms if REFERENCE_NAME.search(arm.name)), arms[0] if arms else None)


def get_truth_table_id(phase, blocks, withdrawn_case_ids):
    questions = [
        (block["key"], question)
        for block in blocks
        for question in block["questions"]
        if question["kind"] == "marks" or question.get("detection")
    ]
    if not questions:
        return None
    has_marks = any(question["kind"] == "marks" for _, question in questions)
    stimuli = phase.stimuli.filter(block__in=[key for key, _ in questions])
    labels = set(stimuli.exclude(case__in=withdrawn_case_ids).values_list("case__label", flat=True))
    for table in phase.study.truth_tables.order_by("-created_at"):
        lacks_centres = any(row["truth"] and None in row["centre_mm"] for row in table.rows)
        if not (has_marks and lacks_centres) and labels <= {row["case"] for row in table.rows}:
            return str(table.pk)
    return None


def get_measurement_keys(apps, stimuli, regions, reference_arm):
    """Return (case id, stimulus id, region id or reference id) for each measurement of `stimuli`."""
    volumes = apps.get_model("datasets", "Stimulus").objects.filter(
        Q(units="SUVbw") | Q(units="arbitrary", case__modality__in=["PT", ""]),
        kind="volume",
        stale=False,
    )
    source_ids = defaultdict(list)
    for region in regions:
        source_ids[region.case_id].append(region.pk)
    for case_id, reference_id in volumes.filter(arm=reference_arm).values_list("case", "pk"):
        source_ids[case_id].append(reference_id)
    measured = volumes.filter(pk__in=stimuli.values("stimulus"))
    return {
        (case_id, stimulus_id, source_id)
        for case_id, stimulus_id in measured.values_list("case", "pk")
        for source_id in source_ids[case_id]
        if source_id != stimulus_id
    }


def copy_measurements(apps, phase, keys, region_ids):
    stored = apps.get_model("experiments", "Measurement").objects.filter(
        stimulus__in=phase.stimuli.values("stimulus")
    )
    values_by_key = {
        (row.stimulus_id, row.region_id or row.reference_id): row.values for row in stored
    }
    model, rows = apps.get_model("results", "FrozenMeasurement"), []
    for _, stimulus_id, source_id in keys:
        values = values_by_key.get((stimulus_id, source_id))
        needs_reference = values is None and source_id not in region_ids
        rows.append(
            model(
                phase=phase,
                stimulus_id=stimulus_id,
                source_id=source_id,
                values=values,
                pending_reference_id=source_id if needs_reference else None,
            )
        )
    model.objects.bulk_create(rows, 500)


def freeze_phase(apps, phase):
    blocks = [block for block in phase.protocol_json["blocks"] if not block.get("practice")]
    analysed = phase.stimuli.filter(block__in=[block["key"] for block in blocks])
    regions = apps.get_model("datasets", "Region").objects.filter(
        case__in=analysed.values("case"), kind__in=["lesion", "liver"]
    )
    regions = list(regions.order_by("created_at", "pk"))
    reference_arms, keys = {}, set()
    for block in blocks:
        if block["kind"] == "volume":
            stimuli = phase.stimuli.filter(block=block["key"])
            arm = get_reference_arm(apps, stimuli.values_list("case__dataset", flat=True).first())
            reference_arms[block["key"]] = arm.name if arm else ""
            keys |= get_measurement_keys(apps, stimuli, regions, arm)
    copy_measurements(apps, phase, keys, {region.pk for region in regions})
    withdrawn_case_ids = sorted(phase.study.withdrawals.values_list("case", flat=True))
    exclusions = apps.get_model("results", "Exclusion").objects.filter(reader__phase=phase)
    apps.get_model("results", "ResultVersion").objects.create(
        phase=phase,
        phase_ended_at=phase.ended_at,
        number=1,
        reason=REASON,
        changes=[],
        after_unblinding=phase.kind == "pilot" or phase.study.unblinded_at is not None,
        inputs={
            "cases": get_case_inputs(apps, phase),
            "regions": [
                {
                    "id": str(region.pk),
                    "case_id": str(region.case_id),
                    "name": region.name,
                    "kind": region.kind,
                    "geometry": region.geometry,
                    "bits": bytes(region.bits).hex(),
                }
                for region in regions
            ],
            "reference_arms": reference_arms,
            "measurements": [list(map(str, key)) for key in sorted(keys)],
            "averages_livers": False,
            "truth_table_id": get_truth_table_id(phase, blocks, withdrawn_case_ids),
            "withdrawn_case_ids": list(map(str, withdrawn_case_ids)),
            "exclusion_ids": sorted(map(str, exclusions.values_list("pk", flat=True))),
        },
    )


def freeze_ended_phases(apps, schema_editor):
    phases = apps.get_model("design", "Phase").objects.filter(result_versions=None)
    for phase in phases.exclude(kind="preview").exclude(ended_at=None):
        freeze_phase(apps, phase)


class Migration(migrations.Migration):
    dependencies = [("results", "0002_result_versions"), ("experiments", "0001_initial")]
    run_before = [("datasets", "0002_arm_roles_and_origins")]

    operations = [migrations.RunPython(freeze_ended_phases, migrations.RunPython.noop)]
