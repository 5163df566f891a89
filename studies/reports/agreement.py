"""Tables of agreement between and within readers."""

from collections.abc import Sequence

from studies.reports.document import ReportTable
from studies.reports.formatting import (
    EMPTY_CELL,
    format_estimate,
    format_interval,
    format_number,
    format_percent,
)
from studies.statistics.agreement import Agreement, Repeatability
from studies.statistics.kappas import Cohen

KAPPAS = ["Unweighted κ", "Linear κ", "Quadratic κ"]


def build_agreement_tables(agreements: Sequence[Agreement]) -> list[ReportTable]:
    """Return the table of agreement coefficients, and that of kappa for each pair of readers."""
    notes: dict[str, list[str]] = {}
    for agreement in agreements:
        for note in agreement.notes:
            notes.setdefault(note, []).append(agreement.arm)
    rows = [
        [agreement.arm, *row]
        for agreement in agreements
        for row in _build_coefficient_rows(agreement)
    ]
    return [
        ReportTable(
            "Agreement between readers",
            ["Arm", "Coefficient", "Cases", "Value", "95% CI"],
            rows
            or [
                [agreement.arm, EMPTY_CELL, f"{agreement.n_cases:,}", EMPTY_CELL, EMPTY_CELL]
                for agreement in agreements
            ],
            " ".join(f"{note} ({', '.join(arms)})" for note, arms in notes.items()),
            detail=len(agreements) > 1,
        ),
        ReportTable(
            "Cohen’s kappa for each pair of readers",
            ["Arm", "Readers", "Cases", "Same score", *KAPPAS],
            [
                [
                    agreement.arm,
                    " and ".join(pair.readers),
                    f"{pair.n:,}",
                    format_percent(pair.exact_agreement),
                    *_format_kappas(pair),
                ]
                for agreement in agreements
                for pair in agreement.cohen_kappa
            ],
            "With 95% intervals. Weights come from the full scale.",
            detail=True,
        ),
    ]


def _build_coefficient_rows(agreement: Agreement) -> list[list[str]]:
    rows = []
    if gwet := agreement.gwet_ac:
        for name, ac in (("AC2, quadratic weights", gwet.ac2_quadratic), ("AC1", gwet.ac1)):
            rows.append(
                [f"Gwet’s {name}", f"{gwet.n:,}", format_number(ac.value), format_interval(ac.ci)]
            )
    if alpha := agreement.krippendorff_alpha:
        rows.append(
            ["Krippendorff’s α, ordinal", f"{alpha.n:,}", format_number(alpha.ordinal), EMPTY_CELL]
        )
    if fleiss := agreement.fleiss_kappa:
        rows.append(["Fleiss’s κ", f"{fleiss.n:,}", format_number(fleiss.kappa), EMPTY_CELL])
    for icc in (agreement.icc[form] for form in ("ICC2", "ICC3", "ICC2k") if agreement.icc):
        rows.append([icc.form, f"{icc.n:,}", format_number(icc.icc), format_interval(icc.ci)])
    if kendall := agreement.kendall_w:
        rows.append(
            ["Kendall’s W", f"{kendall.df + 1:,}", format_number(kendall.kendall_w), EMPTY_CELL]
        )
    return rows


def build_repeatability_table(repeats: Sequence[Repeatability]) -> ReportTable:
    """Return the table of each reader's agreement with their own hidden repeats."""
    return ReportTable(
        "Agreement of each reader with their own hidden repeats",
        ["Reader", "Repeats", "Same answer", *KAPPAS],
        [
            [
                repeat.reader,
                f"{repeat.n:,}",
                format_percent(repeat.exact_agreement),
                *_format_kappas(repeat.kappa),
            ]
            for repeat in repeats
        ],
        "With 95% intervals. Repeats are used only here.",
        detail=True,
    )


def _format_kappas(cohen: Cohen | None) -> list[str]:
    if cohen is None:
        return [EMPTY_CELL] * len(KAPPAS)
    return [
        format_estimate(k.kappa, k.ci) for k in (cohen.unweighted, cohen.linear, cohen.quadratic)
    ]
