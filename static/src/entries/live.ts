/** The live view of a volume. */
import { bindClipControls } from "../live/clips";
import { streamFrames } from "../live/frames";
import { bindCameraControls, bindLightControls } from "../live/navigation";
import { getElement, sendRequest, showError, sleep } from "../live/page";
import { bindSaveForm } from "../live/saving";
import { type Scene, SceneStore } from "../live/scene";
import { bindTransferEditor, type Histogram } from "../live/transfer";

interface PageData {
  scene: Scene | null;
  maxClips: number;
  maxSeconds: number;
}

interface VolumeDescription {
  histogram: Histogram;
  presets: Record<string, Scene>;
  preset: string;
}

const canvas = getElement<HTMLCanvasElement>("picture");
const pageData: PageData = JSON.parse(getElement("start").textContent);

async function fetchDescription(): Promise<VolumeDescription | undefined> {
  try {
    return await (await sendRequest(canvas.dataset.url as string)).json();
  } catch (error) {
    return showError(error) ? sleep(1000).then(fetchDescription) : undefined;
  }
}

/** A preset replaces the clip planes that remove the scanner's table, but not the user's. */
function bindPresetSelect(view: SceneStore, { presets, preset }: VolumeDescription): void {
  const select = getElement<HTMLSelectElement>("preset");
  const formatTitle = (name: string) =>
    name === "mr" ? "MR" : name[0].toUpperCase() + name.slice(1);
  const presetClips = Object.values(presets).flatMap(({ clips }) =>
    clips.map((clip) => JSON.stringify(clip)),
  );
  if (pageData.scene) select.append(Object.assign(new Option("As saved"), { disabled: true }));
  select.append(
    ...Object.keys(presets).map((name) => new Option(formatTitle(name).replace("-", " "), name)),
  );
  select.value = pageData.scene ? "As saved" : preset;
  select.onchange = () =>
    view.update((scene) => {
      const { transfer, clips } = structuredClone(presets[select.value]);
      const userClips = scene.clips.filter((clip) => !presetClips.includes(JSON.stringify(clip)));
      Object.assign(scene, { transfer, clips: [...clips, ...userClips].slice(-pageData.maxClips) });
    });
}

const description = await fetchDescription();
if (description) {
  const view = new SceneStore(pageData.scene ?? description.presets[description.preset]);
  bindPresetSelect(view, description);
  bindTransferEditor(view, description.histogram);
  bindLightControls(view);
  bindClipControls(view, pageData.maxClips);
  bindCameraControls(view, canvas);
  streamFrames(view, canvas, getElement("filter"));
  const form = getElement<HTMLFormElement>("save");
  if (form) bindSaveForm(view, form, pageData.maxSeconds);
  getElement<HTMLFieldSetElement>("controls").disabled = false;
}
