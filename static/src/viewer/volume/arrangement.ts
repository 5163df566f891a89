import type { Vec2 } from "../layouts";
import type { ViewPlane } from "./planes";

export interface PaneArrangement {
  /** A value for the CSS property `grid-template`, in which plane n has the area `cut<n>`. */
  template: string;
  /** Shared by all planes, so that anatomical levels align across panes. */
  pxPerMm: number;
}

const MARGIN = 0.97;
/** Rows of indices into axial, coronal, sagittal and MIP. */
const GRIDS = ["0123", "01 23", "123 000", "0 1 2 3"].map((grid) =>
  grid.split(" ").map((row) => [...row].map(Number)),
);

/** Return the grid that displays `planes`, or only `enlarged`, at the largest scale. */
export function arrangePanes(
  planes: ViewPlane[],
  enlarged: ViewPlane | null,
  [widthPx, heightPx]: Vec2,
): PaneArrangement {
  const sumLengths = (lengths: number[]) => lengths.reduce((sum, length) => sum + length);
  const arrangements = (enlarged ? [[[planes.indexOf(enlarged)]]] : GRIDS).map((rows) => {
    const getCellWidth = (row: number[], column: number) =>
      planes[row[column]].framedMm[0] /
      row.filter((planeIndex) => planeIndex === row[column]).length;
    const widths = rows[0].map((_, column) =>
      Math.max(...rows.map((row) => getCellWidth(row, column))),
    );
    const heights = rows.map((row) =>
      Math.max(...row.map((planeIndex) => planes[planeIndex].framedMm[1])),
    );
    const formatTrack = (mm: number) => `minmax(0, ${mm}fr)`;
    const areas = rows.map(
      (row, rowIndex) => `"cut${row.join(" cut")}" ${formatTrack(heights[rowIndex])}`,
    );
    return {
      template: `${areas.join(" ")} / ${widths.map(formatTrack).join(" ")}`,
      pxPerMm: MARGIN * Math.min(widthPx / sumLengths(widths), heightPx / sumLengths(heights)),
    };
  });
  // Earlier grids are more conventional, so a later one must be over 5% larger.
  return arrangements.reduce((best, other) => (other.pxPerMm > 1.05 * best.pxPerMm ? other : best));
}
