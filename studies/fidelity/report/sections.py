"""The sections of a fidelity report."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from inference.lesions.arms import GAUSSIAN, INPUT
from inference.lesions.results import FidelityAssessment, LesionOutcome
from inference.lesions.search import REPORTED_FALSE_MARK_RATE
from inference.lesions.summary import MIN_OBSERVER_LESIONS
from inference.lesions.worst_cases import RANKING_RULES, CroppedWorstCase
from studies.fidelity.report import plots
from studies.fidelity.report.findings import list_findings
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.formatting import EMPTY_CELL, format_estimate, format_number
from studies.reports.html import render_document

PROVENANCE_KEYS = ("input_arm", "model_sha256", "fwhm_mm", "engine", "precision", "version")


def build_sections(
    assessment: FidelityAssessment, provenance: Mapping[str, Any], *, simulated: bool = False
) -> list[Section]:
    """Return the findings, then the evidence. `simulated` says that the scans are simulated."""
    findings = Section("Findings", list_findings(assessment))
    findings.add_parts(
        "The scans are simulated." * simulated,
        "The model was trained on simulated scans." * provenance.get("trained_on_simulation", 0),
    )
    sections = [
        _build_texture_section(assessment),
        _build_search_section(assessment),
        _build_contrast_section(assessment.outcomes),
        _build_detectability_section(assessment.outcomes),
        _build_scans_section(assessment, provenance),
    ]
    return [findings, *(section for section in sections if section.parts)]


def render_report(
    title: str, sections: Sequence[Section], worst_cases: Sequence[CroppedWorstCase]
) -> str:
    """Return a self-contained HTML file, with `worst_cases` after the first of `sections`."""
    gallery = Section("Worst cases")
    for worst_case, crops in worst_cases:
        gallery.add_parts(RANKING_RULES[worst_case.kind], plots.plot_worst_case(worst_case, crops))
    ordered = [sections[0], *([gallery] if worst_cases else []), *sections[1:]]
    return render_document(title, "For research, not for diagnosis.", ordered)


def _get_arms(assessment: FidelityAssessment) -> list[str]:
    """Return the arms in display order, which a stored JSON object does not preserve."""
    return [INPUT, assessment.denoiser, GAUSSIAN]


def _build_texture_section(assessment: FidelityAssessment) -> Section:
    section, arms = Section("False lesions and noise texture"), _get_arms(assessment)
    if not (scans := [scan for scan in assessment.scans if scan.texture]):
        return section
    rows = [
        [
            scan.name,
            f"{scan.uniform_tissue_ml:,.0f} ml of {scan.noise_source}",
            " / ".join(f"{scan.texture[arm].peak_count:,}" for arm in arms),
            " / ".join(format_number(scan.texture[arm].peaks_per_litre, 1) for arm in arms),
            "Exceeded" if scan.exceeds_peak_limit(assessment.denoiser) else "Met",
            " / ".join(format_number(scan.texture[arm].excess_kurtosis, 1) for arm in arms),
        ]
        for scan in scans
    ]
    section.add_parts(
        ReportTable(
            " / ".join(arms),
            ["Scan", "Uniform tissue", "Isolated peaks", "Per litre", "Limit", "Excess kurtosis"],
            rows,
            "An isolated peak is a local maximum of contrast more than 5 robust SDs above the "
            "median, by the noise of the same image. Gaussian noise has an excess kurtosis of 0; "
            "spikes on a smooth background raise it.",
        ),
        Plot(
            "Noise power spectrum in uniform tissue, averaged over the scans. A longer scan would "
            "lower the input’s curve without changing its shape, except where anatomy dominates "
            "the lowest frequencies.",
            partial(plots.draw_power_spectra, scans, arms),
        ),
    )
    return section


def _build_search_section(assessment: FidelityAssessment) -> Section:
    section = Section("Search")
    if assessment.free_response:
        title = f"Lesions found at {REPORTED_FALSE_MARK_RATE} false marks per scan (%)"
        section.add_parts(
            Plot(
                "Free-response curve of a search observer, over all inserted lesions.",
                partial(plots.draw_free_response, assessment.free_response, _get_arms(assessment)),
            ),
            _build_outcome_table(title, assessment.outcomes, "sensitivity", 100, 0),
            "This observer knows neither the location nor the size of a lesion. Its false marks "
            "are counted in the scans without inserted lesions, so a real lesion that is not "
            "outlined counts as one. The intervals hold its threshold fixed.",
        )
    return section


def _build_contrast_section(outcomes: Sequence[LesionOutcome]) -> Section:
    section = Section("Contrast and SUV")
    build_table = partial(_build_outcome_table, outcomes=outcomes, factor=100, digits=0)
    details = {
        "recovery": "Contrast recovery (% of the true contrast)",
        "suv_mean_bias": "SUVmean bias (% of the true SUV)",
        "suv_max_bias": "SUVmax bias (% of the true SUV)",
    }
    section.add_parts(
        Plot(
            "Contrast recovery by size and contrast, with 95% intervals.",
            partial(plots.draw_by_diameter, outcomes, "recovery", "Contrast recovery (%)", 100),
        ),
        build_table(
            "Share of the input’s contrast that is kept (%)", field_name="kept", skip=INPUT
        ),
        *(build_table(title, field_name=name, detail=True) for name, title in details.items()),
    )
    return section


def _build_detectability_section(outcomes: Sequence[LesionOutcome]) -> Section:
    section = Section("Detectability")
    if any(outcome.d_prime for outcome in outcomes):
        section.add_parts(
            Plot(
                "Detectability by a channelised Hotelling observer, with 95% intervals.",
                partial(plots.draw_by_diameter, outcomes, "d_prime", "Detectability d′", 1),
            ),
            _build_outcome_table(
                "Change in d′ from the input", outcomes, "d_prime_change", 1, 2, skip=INPUT
            ),
            _build_outcome_table("Detectability d′", outcomes, "d_prime", 1, 2, detail=True),
            _build_outcome_table(
                "Area under the observer’s ROC curve", outcomes, "auc", 1, 3, detail=True
            ),
        )
    section.add_parts(
        "This observer knows each lesion’s location and size, and can undo much of a blur: read d′ "
        f"beside the contrast. It needs {MIN_OBSERVER_LESIONS} lesions of a kind."
    )
    return section


def _build_outcome_table(
    title: str,
    outcomes: Sequence[LesionOutcome],
    field_name: str,
    factor: float,
    digits: int,
    *,
    skip: str = "",
    detail: bool = False,
) -> ReportTable:
    """Return `factor` times `field_name`: a row for each kind, a column for each arm but `skip`."""
    arms = [arm for arm in dict.fromkeys(outcome.arm for outcome in outcomes) if arm != skip]
    rows: dict[tuple[float, float], list[str]] = {}
    for outcome in outcomes:
        labels = [f"{outcome.diameter_mm:g} mm", f"{outcome.contrast:g}:1", f"{outcome.n:,}"]
        row = rows.setdefault((outcome.diameter_mm, outcome.contrast), labels)
        if outcome.arm != skip:
            value = getattr(outcome, field_name)
            ci = (factor * value.ci[0], factor * value.ci[1]) if value and value.ci else None
            row.append(
                format_estimate(factor * value.estimate, ci, digits) if value else EMPTY_CELL
            )
    return ReportTable(
        title, ["Diameter", "Contrast", "Lesions", *arms], list(rows.values()), detail=detail
    )


def _build_scans_section(assessment: FidelityAssessment, provenance: Mapping[str, Any]) -> Section:
    section, arms = Section("Noise and hot spots in each scan"), _get_arms(assessment)
    rows = [
        [
            scan.name,
            f"{scan.n_sites:,}" if scan.n_sites else "none fit",
            scan.noise_source or EMPTY_CELL,
            " / ".join(format_number(scan.noise.get(arm), 3) for arm in arms),
            format_number(scan.gaussian_fwhm_mm, 1),
            " / ".join(str(scan.hot_spots.get(arm, EMPTY_CELL)) for arm in arms),
        ]
        for scan in assessment.scans
    ]
    settings = assessment.recipe
    provenance_items = [f"{key} {provenance[key]}" for key in PROVENANCE_KEYS if key in provenance]
    section.add_parts(
        ReportTable(
            " / ".join(arms),
            ["Scan", "Sites", "Noise region", "NSTD", "Gaussian FWHM (mm)", "New hot spots"],
            rows,
            "In soft tissue, NSTD is the median over the sites with most uptake.",
        ),
        f"The lesions are synthetic: spheres, blurred by {settings.resolution_mm:g} mm and added "
        f"to the reconstructed image at sites drawn by seed {settings.seed}. They bring no noise "
        "of their own, and do not pass through the reconstruction.",
        f"Made with {', '.join(provenance_items).replace('_', ' ')}.",
    )
    return section
