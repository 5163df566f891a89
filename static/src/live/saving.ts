/** Saving the view as a scene, and recording a path through it. */
import { getElement, sendRequest, setNotice, showError } from "./page";
import type { Scene, SceneStore } from "./scene";

interface Keyframe {
  time_s: number;
  scene: Scene;
  moving: boolean;
}

const KEYFRAME_MS = 80;
const FINAL_REST_S = 1;

export function bindSaveForm(view: SceneStore, form: HTMLFormElement, maxSeconds: number): void {
  const nameInput = getElement<HTMLInputElement>("name");
  const recordButton = getElement<HTMLButtonElement>("record");
  let path: Keyframe[] = [];
  let timer = 0;

  async function saveScene(keyframes?: Keyframe[]): Promise<boolean> {
    const interaction = keyframes && { keyframes };
    const body = {
      volume: form.dataset.volume,
      name: nameInput.value,
      scene: view.scene,
      interaction,
    };
    try {
      await sendRequest(form.dataset.url as string, body);
      setNotice("message", `Saved “${nameInput.value}”${keyframes ? " with its path" : ""}.`);
      setTimeout(() => setNotice("message", ""), 4000);
      return true;
    } catch (error) {
      showError(error);
      return false;
    }
  }

  /** Time starts at the first scene change. An idle period of any length is one keyframe. */
  function startRecording(): void {
    let previousScene = view.scene;
    let startedAt = 0;
    path = [];
    recordButton.textContent = "Stop and save";
    timer = setInterval(() => {
      const { scene, moving } = view;
      const lastKeyframe = path.at(-1);
      if (scene !== previousScene && !lastKeyframe) {
        startedAt = performance.now() - KEYFRAME_MS;
        path.push({ time_s: 0, scene: previousScene, moving: true });
      }
      const time_s = (performance.now() - startedAt) / 1000;
      if (path.length && time_s > maxSeconds - FINAL_REST_S) return stopRecording();
      if (path.length && (scene !== previousScene || moving || lastKeyframe?.moving)) {
        path.push({ time_s, scene, moving });
      }
      previousScene = scene;
    }, KEYFRAME_MS);
  }

  function stopRecording(): void {
    clearInterval(timer);
    timer = 0;
    recordButton.textContent = "Record a path";
    const lastKeyframe = path.pop();
    if (!lastKeyframe) {
      setNotice("problem", "Nothing moved, so there is no path to save.");
      return;
    }
    const restingState = { scene: view.scene, moving: false };
    void saveScene([
      ...path,
      ...[0, FINAL_REST_S].map((offsetS) => ({
        ...restingState,
        time_s: lastKeyframe.time_s + offsetS,
      })),
    ]);
  }

  let lastSaved: [string, Scene] | undefined;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (lastSaved?.[0] === nameInput.value && lastSaved[1] === view.scene) return;
    lastSaved = [nameInput.value, view.scene];
    if (!(await saveScene())) lastSaved = undefined;
  };
  recordButton.onclick = () => {
    if (!form.reportValidity()) return;
    if (timer) stopRecording();
    else startRecording();
  };
  for (const button of form.querySelectorAll("button")) button.disabled = false;
}
