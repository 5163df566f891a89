import { clamp } from "../dom";
import type { Vec2, Vec3, VolumeLayout } from "../layouts";
import type { Raster } from "./planes";

/** Evenly spaced colours, from the bottom of the window to its top. */
export const COLOUR_MAPS = {
  "Inverse grey": [0xffffff, 0x000000],
  Grey: [0x000000, 0xffffff],
  "Hot iron": [0x000000, 0xb40000, 0xff7800, 0xffe650, 0xffffff],
  Rainbow: [0x000000, 0x2828c8, 0x00b4dc, 0x14c83c, 0xf0e600, 0xff7800, 0xe60000],
};
export type ColourMap = keyof typeof COLOUR_MAPS;

export const SOFT_TISSUE_HU: Vec2 = [-160, 240];

/** Return the window presets for `units`, starting with the study's window. */
export function getWindowPresets({ units, window }: VolumeLayout): Vec2[] {
  const [low, high] = window;
  const others: Record<VolumeLayout["units"], Vec2[]> = {
    SUVbw: [5, 10, 15, 2.5].map((top) => [0, top]),
    HU: [SOFT_TISSUE_HU, [-1350, 150], [-450, 1050], [0, 80]],
    arbitrary: [2, 0.5].map((factor) => [low, low + (high - low) * factor]),
  };
  return [window, ...others[units].filter((other) => String(other) !== String(window))];
}

/** Return the MIP's window. Most rays cross bone or fat, which saturates a CT or MR window. */
export function getProjectionWindow({ units }: VolumeLayout, [low, high]: Vec2): Vec2 {
  if (units === "HU") return [Math.max(low, 0), Math.max(high, 1500)];
  return units === "SUVbw" ? [low, high] : [low, low + 1.5 * (high - low)];
}

function buildColourTable(map: ColourMap): Uint32Array {
  const stops = COLOUR_MAPS[map].map((rgb): Vec3 => [rgb >> 16, (rgb >> 8) & 255, rgb & 255]);
  return Uint32Array.from({ length: 256 }, (_, level) => {
    const position = (level / 255) * (stops.length - 1);
    const stopIndex = Math.min(Math.floor(position), stops.length - 2);
    const [red, green, blue] = stops[stopIndex].map((intensity, channel) =>
      Math.round(intensity + (stops[stopIndex + 1][channel] - intensity) * (position - stopIndex)),
    );
    return 0xff000000 | (blue << 16) | (green << 8) | red;
  });
}

/** A code-to-colour lookup table, recomputed when the window or the colour map changes. */
export class Palette {
  private readonly colours = new Uint32Array(0x10000);
  private cacheKey = "";

  constructor(private readonly values: Float64Array) {}

  toImageData({ codes, width, height }: Raster, [low, high]: Vec2, map: ColourMap): ImageData {
    const { colours, values } = this;
    if (this.cacheKey !== `${low} ${high} ${map}`) {
      this.cacheKey = `${low} ${high} ${map}`;
      const levels = buildColourTable(map);
      for (let code = 0; code < colours.length; code++) {
        colours[code] =
          levels[clamp(Math.round(((values[code] - low) / (high - low)) * 255), 0, 255)];
      }
    }
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let index = 0; index < codes.length; index++) pixels[index] = colours[codes[index]];
    return image;
  }
}
