"""Replaces the Python path in each stored job with the job's stable name."""

from django.db import migrations

NAMES_BY_PATH = {
    "studies.datasets.jobs.import_delivery": "datasets.import_files",
    "studies.datasets.jobs.send_stimulus": "datasets.send_stimulus",
    "studies.design.jobs.email_reader": "design.email_reader",
    "studies.design.media.prepare.prepare": "design.prepare_media",
    "studies.experiments.denoisers.check_upload": "experiments.check_upload",
    "studies.experiments.denoising.denoise_case": "experiments.denoise_case",
    "studies.experiments.livers.propose_livers": "experiments.propose_livers",
    "studies.experiments.measuring.measure_dataset": "experiments.measure_dataset",
    "studies.experiments.runs.train": "experiments.train_denoiser",
    "studies.experiments.simulation.simulate_case": "experiments.simulate_case",
    "studies.fidelity.checking.run_check": "fidelity.run_check",
    "studies.fidelity.inserting.insert_case": "fidelity.insert_lesions",
    "studies.results.jobs.measure_stills": "results.measure_stills",
    "studies.scenes.denoisers.comparisons.compare_filters": "scenes.compare_denoisers",
    "studies.scenes.denoisers.trainings.train_denoisers": "scenes.train_denoisers",
    "studies.scenes.jobs.draw_preview": "scenes.draw_preview",
    "studies.scenes.jobs.render_scene": "scenes.render_scene",
    "studies.scenes.jobs.filter_takes": "scenes.denoise_renderings",
}


def rename_jobs(apps, schema_editor):
    jobs = apps.get_model("core", "Job").objects.using(schema_editor.connection.alias)
    for path, name in NAMES_BY_PATH.items():
        jobs.filter(function=path).update(function=name)


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]
    operations = [migrations.RunPython(rename_jobs)]
