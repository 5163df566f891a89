import { loadViewer } from "../viewer/load";
import type { Viewer } from "../viewer/viewer";
import type { Screen } from "./types";

/** The downloaded images of the screens in use, each as a function that creates a viewer. */
export class ViewerCache {
  private readonly entries = new Map<string, Promise<() => Viewer>>();

  loadScreen({ handle, exhibit }: Screen): Promise<() => Viewer> {
    let entry = this.entries.get(handle);
    if (!entry) {
      entry = loadViewer(exhibit);
      entry.catch(() => this.entries.delete(handle));
      this.entries.set(handle, entry);
    }
    return entry;
  }

  /** Evict every entry except those of `screens`, so that memory use stays constant. */
  retainScreens(screens: (Screen | null)[]): void {
    for (const handle of this.entries.keys()) {
      if (!screens.some((screen) => screen?.handle === handle)) this.entries.delete(handle);
    }
  }
}
