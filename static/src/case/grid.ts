import type { Vec3 } from "../viewer/layouts";

/** The voxel-to-patient transform; mirrors `inference.volumes.volume.Geometry`. */
export interface GridGeometry {
  spacing_mm: Vec3;
  origin_mm: Vec3;
  axes: [Vec3, Vec3, Vec3];
}

const computeDot = (a: Vec3, b: Vec3) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const computeCross = (a: Vec3, b: Vec3): Vec3 => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];

export function toPatientMm({ spacing_mm, origin_mm, axes }: GridGeometry, voxel: Vec3): Vec3 {
  return origin_mm.map((origin, component) =>
    voxel.reduce(
      (sum, index, axis) => sum + index * spacing_mm[axis] * axes[axis][component],
      origin,
    ),
  ) as Vec3;
}

/** Invert `toPatientMm` by Cramer's rule: a tilted gantry gives non-orthogonal axes. */
export function toVoxel({ spacing_mm, origin_mm, axes }: GridGeometry, pointMm: Vec3): Vec3 {
  const offset = pointMm.map((mm, component) => mm - origin_mm[component]) as Vec3;
  return axes.map((axis, index) => {
    const normal = computeCross(axes[(index + 1) % 3], axes[(index + 2) % 3]);
    return computeDot(offset, normal) / computeDot(axis, normal) / spacing_mm[index];
  }) as Vec3;
}
