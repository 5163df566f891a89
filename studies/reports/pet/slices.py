"""One case's arms side by side, their differences from a reference, and a line profile."""

from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from inference.modalities import INTENSITY_SCALES
from inference.volumes.volume import Volume
from studies.reports.canvas import GUIDE_STYLE, WIDTH_IN, get_colour, truncate_label
from studies.reports.document import Plot, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DIFFERENCE_WINDOW_FRACTION = 0.2
"""The limit of a difference image, as a fraction of the display window."""
PROFILE_HALF_WIDTH_MM = 100
MAX_COLUMNS = 4


class Plane(StrEnum):
    """The members are in the order of the (z, y, x) array axis that is normal to each."""

    AXIAL = "axial"
    CORONAL = "coronal"
    SAGITTAL = "sagittal"


class SliceComparison(BaseModel):
    """One slice of each arm, top row first, through the pixel at `row` and `column`."""

    title: str
    images: dict[str, list[list[float]]]
    """The reference comes first."""
    pixel_mm: tuple[float, float]
    """The row spacing and the column spacing."""
    row: int
    column: int
    top: float
    """The upper limit of the display window, whose lower limit is 0."""
    units: str

    @classmethod
    def from_volumes(
        cls, title: str, volumes: Mapping[str, Volume], index_zyx: tuple[int, ...], plane: Plane
    ) -> Self:
        """Return the slices through `index_zyx`. `volumes` must share one grid in LPS order."""
        axis, first = list(Plane).index(plane), next(iter(volumes.values()))
        rows = slice(None, None, 1 if plane == Plane.AXIAL else -1)
        images = {
            arm: volume.voxels_zyx.take(index_zyx[axis], axis)[rows].astype(float).round(4)
            for arm, volume in volumes.items()
        }
        row, column = np.delete(index_zyx, axis).tolist()
        reference_image = next(iter(images.values()))
        scale = INTENSITY_SCALES[first.units]
        return cls(
            title=title,
            images={arm: image.tolist() for arm, image in images.items()},
            pixel_mm=np.delete(first.geometry.spacing_mm[::-1], axis).tolist(),
            row=range(len(reference_image))[rows].index(row),
            column=column,
            top=scale.window[1]
            if scale.window
            else float(np.percentile(reference_image, 99.5)) or 1,
            units=scale.label,
        )

    def build_section(self) -> Section:
        """Return the plots of the slices, their differences and the line profile."""
        reference, *others = self.images
        section = Section(self.title)
        section.add_parts(
            Plot("Slices side by side. The marks show the profile's line.", self._draw_slices)
        )
        if others:
            section.add_parts(
                Plot(f"Difference images: each arm minus {reference}.", self._draw_differences)
            )
        section.add_parts(Plot("Line profile.", self._draw_profile))
        return section

    def _draw_slices(self, figure: "Figure") -> None:
        images = {arm: np.array(image) for arm, image in self.images.items()}
        self._draw_panels(figure, images, "gray_r", (0, self.top))

    def _draw_differences(self, figure: "Figure") -> None:
        (_, reference), *others = self.images.items()
        images = {arm: np.subtract(image, reference) for arm, image in others}
        limit = DIFFERENCE_WINDOW_FRACTION * self.top
        self._draw_panels(figure, images, "RdBu_r", (-limit, limit))

    def _draw_panels(
        self,
        figure: "Figure",
        images: dict[str, NDArray],
        colormap: str,
        window: tuple[float, float],
    ) -> None:
        columns = min(len(images), MAX_COLUMNS)
        rows = -(-len(images) // columns)
        height_mm, width_mm = np.multiply(next(iter(images.values())).shape, self.pixel_mm)
        panel_in = min(0.88 * WIDTH_IN / columns * height_mm / width_mm, 4.5)
        figure.set_figheight(rows * (panel_in + 0.4))
        panels = figure.subplots(rows, columns, squeeze=False).ravel()
        for panel in panels:
            panel.set_axis_off()
        for panel, (arm, image) in zip(panels, images.items(), strict=False):
            aspect = self.pixel_mm[0] / self.pixel_mm[1]
            mappable = panel.imshow(image, colormap, vmin=window[0], vmax=window[1], aspect=aspect)
            for ends in ((0, 0.06), (0.94, 1)):
                panel.axhline(self.row, *ends, color=get_colour(1), linewidth=1)
            panel.set_title(truncate_label(arm, 26))
        figure.colorbar(mappable, ax=panels, label=self.units, shrink=0.6)

    def _draw_profile(self, figure: "Figure") -> None:
        axes = figure.subplots()
        for index, image in enumerate(self.images.values()):
            line = np.array(image[self.row])
            position_mm = (np.arange(len(line)) - self.column) * self.pixel_mm[1]
            near = np.abs(position_mm) <= PROFILE_HALF_WIDTH_MM
            axes.plot(position_mm[near], line[near], color=get_colour(index), linewidth=1.2)
        axes.legend(axes.lines, [truncate_label(arm) for arm in self.images])
        axes.axvline(0, **GUIDE_STYLE)
        axes.set(xlabel="Position across the slice (mm)", ylabel=self.units, ylim=(0, None))


def find_point_of_interest(volume: Volume, mask_zyx: NDArray[np.bool_] | None) -> tuple[int, ...]:
    """Return the (z, y, x) index of the maximum in `mask_zyx`, or else of the volume's centre."""
    if mask_zyx is None or not mask_zyx.any():
        return tuple(side // 2 for side in volume.voxels_zyx.shape)
    return tuple(np.argwhere(mask_zyx)[volume.voxels_zyx[mask_zyx].argmax()].tolist())
