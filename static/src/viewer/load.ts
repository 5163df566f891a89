/** Downloads a screen's stimuli and selects their viewer. Add a new stimulus kind here. */

import { downloadFile, downloadSamples } from "./download";
import type { Exhibit, QuantizedGrid, VolumeLayout } from "./layouts";
import { StillViewer } from "./stills";
import { VideoViewer } from "./videos";
import type { Viewer } from "./viewer";
import type { VolumeViewer } from "./volume/viewer";

export async function downloadCodes(url: string, { size_xyz }: Pick<QuantizedGrid, "size_xyz">) {
  return new Uint16Array(await downloadSamples({ url, size_xyz, bits: 16 }));
}

export async function loadVolumeViewer(
  exhibit: Exhibit<VolumeLayout>,
): Promise<() => VolumeViewer> {
  const { layout, panes, ct_url } = exhibit;
  const downloads = Promise.all(
    panes.map(async ({ label, url }) => ({ label, codes: await downloadCodes(url, layout) })),
  );
  // Cornerstone3D is large: import it in parallel with the voxels, and only for volumes.
  const [sides, { VolumeViewer }] = await Promise.all([downloads, import("./volume/viewer")]);
  // The initial view shows no CT, so the CT is downloaded on demand.
  const grid = layout.ct;
  const fetchCt = grid && ct_url ? () => downloadCodes(ct_url, grid) : null;
  return () => new VolumeViewer(layout, sides, fetchCt);
}

/** Download the pixels of every pane and return a factory of viewers for them. */
export async function loadViewer(exhibit: Exhibit): Promise<() => Viewer> {
  const { layout, panes } = exhibit;
  const labels = panes.map((pane) => pane.label);
  switch (layout.kind) {
    case "volume":
      return loadVolumeViewer({ ...exhibit, layout });
    case "still": {
      const planes = await Promise.all(
        panes.map(({ url }) =>
          downloadSamples({ url, size_xyz: [layout.width, layout.height, 3], bits: 8 }),
        ),
      );
      return () => new StillViewer(layout, labels, planes);
    }
    case "video": {
      const files = await Promise.all(panes.map(({ url }) => downloadFile(url, "video/mp4")));
      return () => new VideoViewer(layout, labels, files);
    }
  }
}
