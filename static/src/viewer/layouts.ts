/** Payload layouts. `studies/design/media` writes one for each case, shared by all its arms. */

export type Vec2 = [number, number];
export type Vec3 = [number, number, number];

/** Maps codes to values: linear up to `knee`, exponential above it. */
export interface QuantizationScale {
  offset: number;
  step: number;
  growth: number;
  knee: number;
}

export interface QuantizedGrid {
  size_xyz: Vec3;
  scale: QuantizationScale;
}

export interface VolumeLayout extends QuantizedGrid {
  kind: "volume";
  spacing_mm: Vec3;
  units: "SUVbw" | "HU" | "arbitrary";
  window: Vec2;
  ct: QuantizedGrid | null;
}

export interface StillLayout {
  kind: "still";
  width: number;
  height: number;
}

export interface VideoLayout {
  kind: "video";
  width: number;
  height: number;
  mosaic: boolean;
  frames: number;
  frames_per_s: number;
}

export type Layout = VolumeLayout | StillLayout | VideoLayout;

/** One screen's images, as the server describes them. */
export interface Exhibit<Kind extends Layout = Layout> {
  layout: Kind;
  panes: { label: string; url: string }[];
  ct_url: string | null;
}
