"""The table of subject characteristics: sex, age, weight, height and BMI."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple, Self

from pydantic import BaseModel

from studies.reports.document import ReportTable, Section
from studies.reports.formatting import format_interval, format_mean_sd

SEXES = {"F": "female", "M": "male", "O": "other", "": "not stated"}
HEADINGS = {
    "age_years": ("Age (years)", 1),
    "weight_kg": ("Weight (kg)", 1),
    "height_m": ("Height (m)", 2),
    "bmi": ("BMI (kg/m²)", 1),
}


class SubjectCharacteristics(NamedTuple):
    sex: str
    age_years: float | None
    weight_kg: float | None
    height_m: float | None

    @property
    def bmi(self) -> float | None:
        return self.weight_kg / self.height_m**2 if self.weight_kg and self.height_m else None


class CharacteristicSummary(BaseModel):
    n: int
    mean: float
    sd: float | None
    range: tuple[float, float]


class DatasetCohort(BaseModel):
    sexes: dict[str, int]
    measures: dict[str, CharacteristicSummary]
    """By field name. Each summary covers the subjects that have a value."""

    @classmethod
    def from_subjects(cls, subjects: Sequence[SubjectCharacteristics]) -> Self:
        """Return the summary of `subjects`, each of whom must be listed once."""
        measures = {}
        for name in HEADINGS:
            if known := [
                value for subject in subjects if (value := getattr(subject, name)) is not None
            ]:
                sd = stdev(known) if len(known) > 1 else None
                value_range = min(known), max(known)
                measures[name] = CharacteristicSummary(
                    n=len(known), mean=fmean(known), sd=sd, range=value_range
                )
        counts = Counter(subject.sex for subject in subjects)
        sexes = {word: counts[letter] for letter, word in SEXES.items() if counts[letter]}
        return cls(sexes=sexes, measures=measures)

    def build_section(self) -> Section:
        """Return the section with the cohort's table."""
        rows = [
            [
                heading,
                f"{summary.n:,}",
                format_mean_sd(summary.mean, summary.sd, digits),
                format_interval(summary.range, digits),
            ]
            for name, (heading, digits) in HEADINGS.items()
            if (summary := self.measures.get(name))
        ]
        sexes = ", ".join(f"{count:,} {sex}" for sex, count in self.sexes.items())
        note = f"Sex: {sexes}. Ages over 89 are imported as 90."
        table = ReportTable(
            "Age and build", ["Measure", "Subjects", "Mean ± SD", "Range"], rows, note
        )
        return Section("Subjects", parts=[table])
