import type { Command } from "./commands";
import { clamp, createHtml } from "./dom";
import { ImageViewer } from "./images";
import type { VideoLayout } from "./layouts";

const MIN_PLAYED_FRACTION = 0.9;
const CHANNELS = [
  { colour: "#f00", column: 0, row: 0 },
  { colour: "#0f0", column: 1, row: 0 },
  { colour: "#00f", column: 0, row: 1 },
];

/** Plays fully downloaded videos synchronously. */
export class VideoViewer extends ImageViewer {
  readonly commands: Command[];
  private readonly videos: HTMLVideoElement[];
  private readonly slider: HTMLInputElement;
  private readonly channelContext: CanvasRenderingContext2D;
  private readonly compositeContext: CanvasRenderingContext2D;
  private playing = true;
  private watched = false;
  private hasNewFrame = true;
  /** The media time of each video's last decoded frame, which can lag `currentTime`. */
  private readonly decodedTimesS: number[] = [];
  /** Hidden playback must not count as watched. The next draw resumes playback. */
  private readonly pauseAll = () => {
    for (const video of this.videos) video.pause();
  };

  constructor(
    private readonly layout: VideoLayout,
    labels: string[],
    files: Blob[],
  ) {
    super([layout.width, layout.height], labels);
    this.zoom = 0;
    const { width, height } = layout;
    const createContext = () =>
      createHtml("canvas", { width, height }).getContext("2d") as CanvasRenderingContext2D;
    [this.channelContext, this.compositeContext] = [createContext(), createContext()];
    this.videos = files.map((file, index) => this.createVideo(file, index));
    // Browsers stop decoding a video that is not in the page.
    this.element.append(
      createHtml("div", { class: "decoders", "aria-hidden": "true" }, ...this.videos),
    );
    this.slider = createHtml("input", {
      type: "range",
      max: layout.frames - 1,
      "aria-label": "Frame",
    });
    this.slider.value = "0";
    this.slider.addEventListener("input", () => this.seek(this.slider.valueAsNumber));
    this.toolbar.append(this.slider);
    document.addEventListener("visibilitychange", this.pauseAll);
    const stepFrames = (frames: number) => this.seek(this.getFrameIndex() + frames);
    this.commands = [
      {
        keys: [" "],
        help: "Play or pause",
        run: () => this.setPlaying(!this.playing),
        buttons: () => [this.playing ? "Pause" : "Play"],
      },
      {
        keys: ["ArrowLeft", "ArrowRight"],
        help: "One frame back, one frame on",
        run: (keyIndex) => {
          this.setPlaying(false);
          stepFrames(keyIndex ? 1 : -1);
        },
        repeats: true,
      },
      {
        keys: ["Shift+ArrowLeft", "Shift+ArrowRight"],
        help: "One second back, one second on",
        run: (keyIndex) => stepFrames(Math.round(layout.frames_per_s) * (keyIndex ? 1 : -1)),
        repeats: true,
      },
      this.createZoomCommand(),
      this.createPanCommand(["i", "k", "j", "l"]),
      {
        keys: ["r"],
        help: "Reset the view, and play from the start",
        run: () => {
          this.reset(0);
          this.seek(0);
          this.setPlaying(true);
        },
        buttons: () => ["Restart"],
      },
    ];
  }

  override get blockingReason(): string | null {
    if (this.videos.some((video) => video.error)) {
      return "This browser cannot play the video. Open your link in Chrome, Edge, Firefox or Safari.";
    }
    return super.blockingReason ?? (this.watched ? null : "Watch to the end to answer.");
  }

  override getDisplayState() {
    const dropped = this.videos.map((video) => video.getVideoPlaybackQuality().droppedVideoFrames);
    return { ...super.getDisplayState(), dropped_frames: Math.max(...dropped) };
  }

  override dispose(): void {
    super.dispose();
    document.removeEventListener("visibilitychange", this.pauseAll);
    for (const video of this.videos) {
      URL.revokeObjectURL(video.src);
      video.removeAttribute("src");
      video.load();
    }
  }

  protected override draw(): void {
    const areAllReady = (state: number) =>
      this.videos.every((video) => video.readyState >= state && !video.seeking);
    // Keep the previous frames until every video is ready, so that none is drawn ahead.
    if (areAllReady(HTMLMediaElement.HAVE_CURRENT_DATA)) {
      if (this.hasNewFrame || !this.playing) super.draw();
      this.hasNewFrame = false;
      this.slider.valueAsNumber = this.getFrameIndex();
      this.watched ||= this.videos.every(
        (video) => this.getPlayedFraction(video) >= MIN_PLAYED_FRACTION,
      );
    }
    if (this.covered) this.pauseAll();
    else if (this.playing && areAllReady(HTMLMediaElement.HAVE_METADATA)) this.syncPlayback();
  }

  protected getImage(index: number): CanvasImageSource {
    const video = this.videos[index];
    if (!this.layout.mosaic) return video;
    const { width, height } = this.layout;
    this.compositeContext.clearRect(0, 0, width, height);
    this.compositeContext.globalCompositeOperation = "lighter";
    for (const { colour, column, row } of CHANNELS) {
      this.channelContext.globalCompositeOperation = "copy";
      this.channelContext.drawImage(video, -column * width, -row * height);
      this.channelContext.globalCompositeOperation = "multiply";
      this.channelContext.fillStyle = colour;
      this.channelContext.fillRect(0, 0, width, height);
      this.compositeContext.drawImage(this.channelContext.canvas, 0, 0);
    }
    return this.compositeContext.canvas;
  }

  private createVideo(file: Blob, index: number): HTMLVideoElement {
    const video = createHtml("video", { playsinline: "", preload: "auto" });
    video.muted = true;
    for (const name of ["loadedmetadata", "loadeddata", "canplay", "seeked", "error"]) {
      video.addEventListener(name, () => this.redraw());
    }
    const recordDecodedFrame = (_: number, { mediaTime }: { mediaTime: number }) => {
      this.hasNewFrame = true;
      this.decodedTimesS[index] = mediaTime;
      video.requestVideoFrameCallback(recordDecodedFrame);
    };
    recordDecodedFrame(0, { mediaTime: 0 });
    video.src = URL.createObjectURL(file);
    return video;
  }

  private syncPlayback(): void {
    this.redraw();
    if (this.videos.every((video) => video.ended)) {
      this.seek(0);
      return;
    }
    const times = this.videos.map((video) => video.currentTime);
    const mean = times.reduce((sum, time) => sum + time) / times.length;
    const slowestS = Math.min(
      ...this.decodedTimesS.filter((_, index) => !this.videos[index].ended),
    );
    const toleranceS = Math.max(1.5 / this.layout.frames_per_s, 0.05);
    this.videos.forEach((video, index) => {
      if (this.decodedTimesS[index] - slowestS > toleranceS) {
        video.pause();
        return;
      }
      const lag = mean - times[index];
      const rate = Math.abs(lag) * this.layout.frames_per_s < 0.25 ? 1 : 1 + Math.sign(lag) / 8;
      if (video.playbackRate !== rate) video.playbackRate = rate;
      if (!video.paused || video.ended) return;
      video.play().catch((error: DOMException) => {
        // A tablet that is saving power plays only after a tap.
        if (error.name === "NotAllowedError") this.setPlaying(false);
      });
    });
  }

  private getPlayedFraction({ played, duration }: HTMLVideoElement): number {
    let seconds = 0;
    for (let index = 0; index < played.length; index++)
      seconds += played.end(index) - played.start(index);
    return (seconds + 0.5 / this.layout.frames_per_s) / duration;
  }

  private getFrameIndex(): number {
    const { frames, frames_per_s } = this.layout;
    return Math.min(Math.floor(this.videos[0].currentTime * frames_per_s), frames - 1);
  }

  private seek(frame: number): void {
    const { frames, frames_per_s } = this.layout;
    const startS = clamp(frame, 0, frames - 1) / frames_per_s;
    this.pauseAll();
    this.decodedTimesS.fill(startS);
    for (const video of this.videos) video.currentTime = startS + 0.5 / frames_per_s;
  }

  private setPlaying(playing: boolean): void {
    if (this.playing && !playing) this.seek(this.getFrameIndex());
    this.playing = playing;
    this.redraw();
  }
}
