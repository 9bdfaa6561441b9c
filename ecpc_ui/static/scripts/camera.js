// The device's camera, as a stream of photos. The next is taken only once the last has been dealt with.

import { element } from "./dom.js";

const SHORT_SIDE = 448;
const PAUSE_MS = 120;
const PROBLEMS = {
  NotAllowedError: "The browser does not allow the camera here. Allow it in the site's settings, or choose a photo.",
  NotFoundError: "No camera was found. Choose a photo instead.",
};

export class Camera {
  // Browsers offer it only over HTTPS and on localhost.
  static isAllowed = Boolean(navigator.mediaDevices?.getUserMedia);

  // `onPhoto(file)` resolves to whether to go on. `onChange(isOn)` is told when the camera starts and stops.
  constructor(handlers) {
    Object.assign(this, handlers);
  }

  get isOn() {
    return Boolean(this.run);
  }

  // Runs until it is stopped. Gives the reason if it cannot start.
  async start() {
    const run = (this.run = new AbortController());
    this.onChange(true);
    const video = Object.assign(element("video"), { muted: true, playsInline: true });
    try {
      video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
      if (!run.signal.aborted) await video.play();
      while (!run.signal.aborted && (document.hidden || (await this.onPhoto(await photoOf(video))))) {
        await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      }
    } catch (error) {
      return PROBLEMS[error.name] ?? "The camera could not be started. Another program may be using it.";
    } finally {
      for (const track of video.srcObject?.getTracks() ?? []) track.stop();
      if (this.run === run) this.stop();
    }
  }

  stop() {
    this.run?.abort();
    this.run = null;
    this.onChange(false);
  }
}

async function photoOf(video) {
  const scale = Math.min(1, SHORT_SIDE / Math.min(video.videoWidth, video.videoHeight));
  const canvas = element("canvas", { width: Math.round(video.videoWidth * scale), height: Math.round(video.videoHeight * scale) });
  canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
  return new File([await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9))], "camera.jpg");
}
