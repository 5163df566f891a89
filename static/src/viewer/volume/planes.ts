/** The four 2D views of a volume, in radiological convention. */

import { clamp } from "../dom";
import type { Vec2, Vec3, VolumeLayout } from "../layouts";
import { mapAxes, type Voxels } from "./voxels";

export interface Raster {
  codes: Uint16Array;
  width: number;
  height: number;
}

/** Plane positions are millimetres from the top left corner; volume points are voxel indices. */
export abstract class ViewPlane {
  abstract readonly name: string;
  abstract readonly extentMm: Vec2;
  /** Unit vectors, in patient coordinates, of the screen's rightward and downward directions. */
  abstract readonly right: Vec3;
  abstract readonly down: Vec3;

  constructor(protected readonly layout: VolumeLayout) {}

  /** Return the slice index or the MIP angle: the cache key of `extractRaster`. */
  abstract getPosition(cursor: Vec3): number;
  abstract getCaption(cursor: Vec3): string;
  abstract extractRaster(voxels: Voxels, cursor: Vec3): Raster;
  /** Return the voxel displayed at `positionMm`, which may be outside the volume. */
  abstract findVoxel(positionMm: Vec2, voxels: Voxels, cursor: Vec3): Vec3;
  /** Return the distance of `point` from the plane through `cursor`. */
  abstract getDistanceMm(point: Vec3, cursor: Vec3): number;

  /** The extent that must be visible at zoom 1. */
  get framedMm(): Vec2 {
    return this.extentMm;
  }

  toPlaneMm(point: Vec3): Vec2 {
    const { size_xyz, spacing_mm } = this.layout;
    const offsetMm = mapAxes((n) => (point[n] - (size_xyz[n] - 1) / 2) * spacing_mm[n]);
    const projectOnto = (direction: Vec3) =>
      direction.reduce((sum, component, n) => sum + component * offsetMm[n], 0);
    return [
      this.extentMm[0] / 2 + projectOnto(this.right),
      this.extentMm[1] / 2 + projectOnto(this.down),
    ];
  }

  /** Return `point` translated by `right` and `down` millimetres along the screen's axes. */
  shiftPoint(point: Vec3, [right, down]: Vec2): Vec3 {
    const { spacing_mm } = this.layout;
    return mapAxes((n) => point[n] + (right * this.right[n] + down * this.down[n]) / spacing_mm[n]);
  }

  /** Return the anatomical directions of the left, right, top and bottom edges. */
  getOrientationLabels(): string[] {
    const formatDirection = (direction: Vec3, sign: number) =>
      [0, 1, 2]
        .filter((axis) => Math.abs(direction[axis]) > 0.3)
        .sort((a, b) => Math.abs(direction[b]) - Math.abs(direction[a]))
        .map((axis) => (direction[axis] * sign > 0 ? "LPS" : "RAI")[axis])
        .join("");
    return [this.right, this.down].flatMap((direction) => [
      formatDirection(direction, -1),
      formatDirection(direction, 1),
    ]);
  }
}

export class SlicePlane extends ViewPlane {
  readonly extentMm: Vec2;
  readonly right: Vec3;
  readonly down: Vec3;
  readonly normalAxis: number;

  constructor(
    layout: VolumeLayout,
    readonly name: string,
    readonly horizontalAxis: number,
    readonly verticalAxis: number,
  ) {
    super(layout);
    const getLengthMm = (axis: number) => layout.size_xyz[axis] * layout.spacing_mm[axis];
    this.extentMm = [getLengthMm(horizontalAxis), getLengthMm(verticalAxis)];
    this.right = mapAxes((axis) => Number(axis === horizontalAxis));
    this.down = verticalAxis === 2 ? [0, 0, -1] : [0, 1, 0];
    this.normalAxis = 3 - horizontalAxis - verticalAxis;
  }

  getPosition(cursor: Vec3): number {
    return cursor[this.normalAxis];
  }

  getCaption(cursor: Vec3): string {
    return `${this.name}\n${cursor[this.normalAxis] + 1}/${this.layout.size_xyz[this.normalAxis]}`;
  }

  /** `voxels` may be the CT, which covers the same extent at a higher resolution. */
  extractRaster({ codes, size, strides }: Voxels, cursor: Vec3): Raster {
    const [width, height] = [size[this.horizontalAxis], size[this.verticalAxis]];
    const resolutionRatio = size[this.normalAxis] / this.layout.size_xyz[this.normalAxis];
    const sliceOffset =
      Math.floor((cursor[this.normalAxis] + 0.5) * resolutionRatio) * strides[this.normalAxis];
    const step = strides[this.horizontalAxis];
    const samples = new Uint16Array(width * height);
    for (let row = 0, n = 0; row < height; row++) {
      const start =
        sliceOffset +
        (this.verticalAxis === 2 ? height - 1 - row : row) * strides[this.verticalAxis];
      for (let column = 0; column < width; column++) samples[n++] = codes[start + column * step];
    }
    return { codes: samples, width, height };
  }

  findVoxel(positionMm: Vec2, _: Voxels, cursor: Vec3): Vec3 {
    const cursorMm = this.toPlaneMm(cursor);
    const point = this.shiftPoint(cursor, [
      positionMm[0] - cursorMm[0],
      positionMm[1] - cursorMm[1],
    ]);
    return mapAxes((axis) => Math.round(point[axis]));
  }

  getDistanceMm(point: Vec3, cursor: Vec3): number {
    return (
      Math.abs(point[this.normalAxis] - cursor[this.normalAxis]) *
      this.layout.spacing_mm[this.normalAxis]
    );
  }
}

/** The maximum-intensity projection, rotating about the patient's long axis. */
export class MipPlane extends ViewPlane {
  readonly name = "MIP";
  readonly extentMm: Vec2;
  readonly down: Vec3 = [0, 0, -1];
  /** 0 looks from the front, 90 from the patient's left. */
  degrees = 0;
  private readonly width: number;
  private readonly pixelMm: number;

  constructor(layout: VolumeLayout) {
    super(layout);
    const [[nx, ny, nz], [dx, dy, dz]] = [layout.size_xyz, layout.spacing_mm];
    // With smaller pixels, some columns would receive no voxel.
    this.pixelMm = Math.max(dx, dy);
    this.width = nx + 2 * Math.ceil((Math.hypot(nx * dx, ny * dy) / this.pixelMm - nx) / 2);
    this.extentMm = [this.width * this.pixelMm, nz * dz];
  }

  get right(): Vec3 {
    const radians = (this.degrees * Math.PI) / 180;
    return [Math.cos(radians), Math.sin(radians), 0];
  }

  override get framedMm(): Vec2 {
    const [[nx, ny], [dx, dy]] = [this.layout.size_xyz, this.layout.spacing_mm];
    return [Math.max(nx * dx, ny * dy), this.extentMm[1]];
  }

  rotate(degrees: number): void {
    this.degrees = (((this.degrees + degrees) % 360) + 360) % 360;
  }

  getPosition(): number {
    return this.degrees;
  }

  getCaption(): string {
    return `MIP\n${Math.round(this.degrees)}°`;
  }

  extractRaster({ codes, size }: Voxels): Raster {
    const columns = this.computeColumnIndices();
    const [width, height, voxelCount] = [this.width, size[2], columns.length];
    const maxima = new Uint16Array(width * height);
    for (let z = 0; z < height; z++) {
      const row = maxima.subarray((height - 1 - z) * width, (height - z) * width);
      projectMaxima(codes.subarray(z * voxelCount, (z + 1) * voxelCount), columns, row);
    }
    return { codes: maxima, width, height };
  }

  /** Return the voxel with the maximum value along the ray. */
  findVoxel([right, down]: Vec2, { codes, size }: Voxels): Vec3 {
    const z = size[2] - 1 - Math.floor(down / this.layout.spacing_mm[2]);
    const column = Math.floor(right / this.pixelMm);
    const columns = this.computeColumnIndices();
    const plane = codes.subarray(clamp(z, 0, size[2] - 1) * columns.length);
    let maxIndex = -1;
    for (let n = 0; n < columns.length; n++) {
      if (columns[n] === column && (maxIndex < 0 || plane[n] > plane[maxIndex])) maxIndex = n;
    }
    return [maxIndex % size[0], Math.floor(maxIndex / size[0]), z];
  }

  getDistanceMm(): number {
    return 0;
  }

  /** Return the MIP column to which each voxel of an axial plane projects. */
  private computeColumnIndices(): Uint16Array {
    const [[nx, ny], [dx, dy]] = [this.layout.size_xyz, this.layout.spacing_mm];
    const [cos, sin] = this.right;
    // The epsilon makes voxels on a column boundary (at multiples of 90°) round consistently.
    const corner = this.toPlaneMm([0, 0, 0])[0] + this.pixelMm / 1000;
    const columns = new Uint16Array(nx * ny);
    for (let y = 0, n = 0; y < ny; y++) {
      for (let x = 0; x < nx; x++) {
        columns[n++] = (corner + x * dx * cos + y * dy * sin) / this.pixelMm;
      }
    }
    return columns;
  }
}

function projectMaxima(plane: Uint16Array, columns: Uint16Array, row: Uint16Array): void {
  for (let n = 0; n < plane.length; n++) {
    const code = plane[n];
    if (code > row[columns[n]]) row[columns[n]] = code;
  }
}
