import type { QuantizationScale, QuantizedGrid, Vec3 } from "../layouts";

/** Return the value of each 16-bit code: the inverse of the server's quantization. */
export function buildValueTable({ offset, step, growth, knee }: QuantizationScale): Float64Array {
  const values = new Float64Array(0x10000);
  for (let code = 0; code < values.length; code++) {
    values[code] = offset + step * (code <= knee ? code : knee * Math.exp((code - knee) * growth));
  }
  return values;
}

/** A volume in LPS order: x runs to the patient's left, y to the back and z to the head. */
export class Voxels {
  readonly size: Vec3;
  readonly strides: Vec3;

  constructor(
    readonly codes: Uint16Array,
    grid: Pick<QuantizedGrid, "size_xyz">,
  ) {
    this.size = grid.size_xyz;
    this.strides = [1, this.size[0], this.size[0] * this.size[1]];
  }

  contains(voxel: Vec3): boolean {
    return voxel.every((index, axis) => index >= 0 && index < this.size[axis]);
  }

  getCode([x, y, z]: Vec3): number {
    return this.codes[x + y * this.strides[1] + z * this.strides[2]];
  }
}

export function mapAxes(getComponent: (axis: number) => number): Vec3 {
  return [getComponent(0), getComponent(1), getComponent(2)];
}
