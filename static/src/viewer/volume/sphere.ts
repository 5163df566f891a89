import type { Vec3 } from "../layouts";
import { mapAxes, type Voxels } from "./voxels";

export interface Sphere {
  centre: Vec3;
  radiusMm: number;
}

/** A sphere of 1 mL, as PERCIST defines SUVpeak (Wahl et al., J Nucl Med 2009). */
const PEAK_RADIUS_MM = Math.cbrt(3000 / (4 * Math.PI));
const PEAK_SAMPLES = 64;

type Kernel = { step: Vec3; weight: number }[];
const kernels = new Map<string, Kernel>();

/** Return each voxel's overlap with the 1 mL sphere, as in inference/metrics/uptake.py. */
function getPeakKernel(spacingMm: Vec3): Kernel {
  const cached = kernels.get(`${spacingMm}`);
  if (cached) return cached;
  const samplesMm = Array.from(
    { length: PEAK_SAMPLES },
    (_, n) => ((2 * n + 1) / PEAK_SAMPLES - 1) * PEAK_RADIUS_MM,
  );
  const [alongX, alongY, alongZ] = spacingMm.map((mm) => {
    const toVoxelIndex = (positionMm: number) => Math.round(positionMm / mm);
    const steps = [...new Set(samplesMm.map(toVoxelIndex))];
    return steps.map(
      (step) =>
        [step, samplesMm.filter((positionMm) => toVoxelIndex(positionMm) === step)] as const,
    );
  });
  const kernel: Kernel = [];
  for (const [k, zs] of alongZ) {
    for (const [j, ys] of alongY) {
      const squaredLimits = zs.flatMap((z) => ys.map((y) => PEAK_RADIUS_MM ** 2 - z * z - y * y));
      for (const [i, xs] of alongX) {
        const weight = xs.reduce(
          (sum, x) => sum + squaredLimits.filter((r) => x * x <= r).length,
          0,
        );
        if (weight) kernel.push({ step: [i, j, k], weight });
      }
    }
  }
  kernels.set(`${spacingMm}`, kernel);
  return kernel;
}

/** Return the index offsets of the voxels whose centres are within `radiusMm` of the origin. */
function listSphereOffsets(radiusMm: number, spacingMm: Vec3): Vec3[] {
  const [nx, ny, nz] = mapAxes((axis) => Math.ceil(radiusMm / spacingMm[axis]));
  const steps: Vec3[] = [];
  for (let z = -nz; z <= nz; z++) {
    for (let y = -ny; y <= ny; y++) {
      for (let x = -nx; x <= nx; x++) {
        const distance = Math.hypot(x * spacingMm[0], y * spacingMm[1], z * spacingMm[2]);
        if (distance <= radiusMm + 1e-6) steps.push([x, y, z]);
      }
    }
  }
  return steps;
}

/** Return the sphere's statistics. `peak` is the highest 1 mL mean centred on one of its voxels. */
export function measureSphere(
  voxels: Voxels,
  values: Float64Array,
  spacingMm: Vec3,
  { centre, radiusMm }: Sphere,
  withPeak: boolean,
): { mean: number; max: number; peak: number } {
  const { codes, size, strides } = voxels;
  const kernel = withPeak ? getPeakKernel(spacingMm) : [];
  const computeKernelMean = ([cx, cy, cz]: Vec3) => {
    let [sum, count] = [0, 0];
    for (const { step, weight } of kernel) {
      const [x, y, z] = [cx + step[0], cy + step[1], cz + step[2]];
      if (x < 0 || y < 0 || z < 0 || x >= size[0] || y >= size[1] || z >= size[2]) continue;
      sum += weight * values[codes[x + y * strides[1] + z * strides[2]]];
      count += weight;
    }
    return sum / count;
  };
  let [sum, count, max, peak] = [0, 0, -Infinity, -Infinity];
  for (const step of listSphereOffsets(radiusMm, spacingMm)) {
    const voxel = mapAxes((axis) => centre[axis] + step[axis]);
    if (!voxels.contains(voxel)) continue;
    const value = values[voxels.getCode(voxel)];
    sum += value;
    count++;
    max = Math.max(max, value);
    if (withPeak) peak = Math.max(peak, computeKernelMean(voxel));
  }
  return { mean: sum / count, max, peak };
}
