"""The interface of a question type.

Every process imports the question types, so they import pandas and the statistics, which are slow
to load, only inside the methods that use them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from django import forms
from pydantic import Field

from studies.design.answers import Answer
from studies.design.form_fields import LabelsField
from studies.design.schema import FrozenSchema, Key, ShortText

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from studies.analysis.services import AnswerAnalysis
    from studies.datasets.arrays import Grid
    from studies.design.lesion_matching import Truth
    from studies.design.protocol import Block
    from studies.statistics.base import AnalysisOptions

ResponseFields = dict[str, Any]
"""Values for the fields `value`, `choice`, `text` and `marks` of a `reading.Response`."""
GridLoader = Callable[[], "Grid"]
"""Returns the grid of the volume that the reader received. Its first call runs a query."""


@dataclass(frozen=True)
class AnalysisInput:
    block: Block
    rows: DataFrame
    """One row for each scheduled answer that is not excluded, hidden repeats included."""
    options: AnalysisOptions
    metrics: DataFrame | None
    """The image metrics of the block's stimuli, to correlate with scores."""
    load_truth: Callable[[], Truth]

    @property
    def ordered_rows(self) -> DataFrame:
        """`rows` with `arm` as a categorical in the block's order, which the estimators follow."""
        from pandas import Categorical

        arms = Categorical(self.rows["arm"].astype(object), self.block.arms, ordered=True)
        return self.rows.assign(arm=arms)


@dataclass(frozen=True)
class AnalysisOutput:
    """What the results page, the API and the report show for one question."""

    analysis: AnswerAnalysis | None = None
    tallies: dict[str, list[int]] = field(default_factory=dict)
    """For each arm, the number of answers with each of the question's `value_labels`."""


class Question(FrozenSchema):
    """The fields of a subclass are its schema in the protocol, and are part of the frozen hash."""

    key: Key
    """Names the question in exports. It is unique in its protocol."""
    text: ShortText
    required: bool = True
    kind: str
    """A subclass narrows it to one literal, which is also its default."""

    widget: ClassVar[str]
    """The name of the module in `static/src/room/widgets/` that takes the answer."""
    is_asked_per_side: ClassVar[bool] = False
    """Whether a pair gets one answer for each image, rather than one for the screen."""
    allows_cannot_assess: ClassVar[bool] = True
    compares_arms: ClassVar[bool] = False
    """Whether its analysis tests arms, so that it can be a primary endpoint or plan a study."""
    has_scores: ClassVar[bool] = False
    """Whether `compute_scores` applies, so that it has an iMRMC export."""
    locates_lesions: ClassVar[bool] = False
    """Whether answers are matched to lesion positions. If so, define `build_mark_rows`."""
    extra_export_columns: ClassVar[Mapping[str, str]] = {}
    """The meaning of each column that the type appends to the export of a study that asks it."""
    arm_columns: ClassVar[tuple[str, ...]] = ()
    """The columns of `derive_columns` that hold arm names, which a blinded export must encode."""

    # Design

    @classmethod
    def get_ready_made_questions(cls) -> dict[str, Question]:
        """Return the questions, by menu label, that the editor offers after `library.LIBRARY`."""
        return {}

    @property
    def summary(self) -> str:
        """The possible answers, for the study's design page."""
        return " · ".join(f"{value} {label}" for value, label in self.value_labels.items())

    @property
    def needs_truth(self) -> bool:
        """Whether the analysis needs to know which cases have lesions."""
        return self.locates_lesions

    def build_form_fields(self) -> dict[str, forms.Field]:
        """Return the editor's form field for each field that the type adds to the schema."""
        return {}

    def find_problems(self, block: Block) -> Iterator[str]:
        """Yield a clause for each reason that `block` cannot ask this question."""
        yield from ()

    # Reading

    def list_sides(self, block: Block) -> tuple[str, ...]:
        """Return the `side` of each answer that one screen of `block` takes."""
        return ("left", "right") if block.paired and self.is_asked_per_side else ("",)

    @property
    def options(self) -> Mapping[Any, str]:
        """The label of each value that the widget offers."""
        return self.value_labels

    def get_widget_settings(self) -> dict[str, Any]:
        """Return the JSON that the widget needs. Readers receive it, so it must name no arm."""
        return {"options": [{"value": key, "label": text} for key, text in self.options.items()]}

    @abstractmethod
    def parse_answer(self, answer: Answer, load_grid: GridLoader) -> ResponseFields | None:
        """Return the values to store for `answer`, or None if it is invalid.

        `answer` has either a `value` or `marks`; the caller handles blanks and "cannot assess".
        """

    def restore_answer(self, stored: ResponseFields, load_grid: GridLoader) -> dict[str, Any]:
        """Invert `parse_answer`: return the `Answer` fields to show for a correction."""
        return {"value": stored["value"]}

    # Results

    @property
    def value_labels(self) -> Mapping[int, str]:
        """The label of each stored `value`, for the codebook and the report."""
        return {}

    def derive_columns(self, rows: DataFrame, responses: DataFrame) -> dict[str, Any]:
        """Return more columns for `rows`, which already has `score`, `text` and `marks`.

        `responses` has the stored fields, on the same index.
        """
        return {}

    @abstractmethod
    def format_export_columns(self, rows: DataFrame) -> dict[str, Any]:
        """Return the export's answer columns that this type fills. The others stay empty."""

    def compute_scores(self, rows: DataFrame) -> Series:
        """Return one number for each of `rows`."""
        return rows["score"]

    def build_mark_rows(self, rows: DataFrame, truth: Truth) -> DataFrame:
        """Return a row for each mark with its lesion, and one for each answer without marks."""
        raise NotImplementedError(f"A question of the kind {self.kind!r} has no marks.")

    def analyse_answers(self, data: AnalysisInput) -> AnalysisOutput:
        """Analyse `data.rows`, of which at least one has an answer."""
        return AnalysisOutput()

    @abstractmethod
    def describe_method(self) -> str:
        """Return how readers answered, as a phrase for the report's methods section."""


class LabelledQuestion(Question):
    """A question whose values are the numbers of its labels, from 1."""

    labels: Annotated[tuple[ShortText, ...], Field(min_length=2, max_length=9)]
    """One for each of the keys 1 to 9."""

    widget = "options"
    has_unique_labels: ClassVar[bool] = False

    @property
    def value_labels(self) -> Mapping[int, str]:
        return dict(enumerate(self.labels, start=1))

    def build_form_fields(self) -> dict[str, forms.Field]:
        return {"labels": LabelsField(unique=self.has_unique_labels)}

    def parse_answer(self, answer: Answer, load_grid: GridLoader) -> ResponseFields | None:
        return {"value": answer.value} if answer.value in self.options else None

    def format_export_columns(self, rows: DataFrame) -> dict[str, Any]:
        return {"label": rows["score"].map(self.value_labels)}
