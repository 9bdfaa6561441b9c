// An uploaded picture. The file stays in this tab, and is sent again for each crop.

import { buildCrop } from "./crop.js";
import { button, element } from "./dom.js";
import { UNSHIFTED } from "./pad.js";

const IMAGE_KEYS = ["source", "digit", "item", "drawing", "picture", "clothes_picture"];

export function buildPicture(host) {
  const { store } = host;
  const { largest, tooLarge } = store.controls.picture;
  const hasImage = () => Boolean(store.values.picture || store.values.clothes_picture);
  // `held` is the upload that is displayed. `cropping` is the one in the dialog, which may still be cancelled.
  let held, cropping, newest, refusal;

  function refuse(message) {
    crop.node.close();
    const hasAnswer = store.values.source === "upload" ? hasImage() : store.values.source !== "draw" || store.values.drawing;
    refusal = hasAnswer ? `${message} The answer below is for the previous image.` : message;
    host.say(refusal);
  }

  function openCrop(upload, problem) {
    cropping = upload;
    crop.open(upload.preview, upload.box, problem);
  }

  async function send(file, box) {
    const query = new URLSearchParams({ model: store.values.model, ...(box && { crop: box.join(",") }) });
    const request = (newest = host.fetch(`picture/${host.token}?${query}`, { method: "POST", body: file }));
    const reply = await (await request)?.json();
    if (request !== newest) return;
    if (!reply) return refuse(host.notice.textContent);
    host.say("");
    const { preview, problem, ...images } = reply;
    if (problem) return openCrop({ file, box, preview }, problem);
    const isNewFile = file !== held?.file;
    held = { file, box, preview };
    cropButton.disabled = false;
    store.set({ source: "upload", ...images, ...(isNewFile && UNSHIFTED) });
    crop.node.close();
  }

  function choose(file) {
    if (!file) return;
    if (file.size > largest) return refuse(tooLarge);
    return send(file, null);
  }

  const crop = buildCrop((box) => send(cropping.file, box));
  const chooser = element("input", { type: "file", accept: "image/*,.heic,.heif", hidden: "", "data-testid": "picture-upload" });
  chooser.onchange = async () => {
    await choose(chooser.files[0]);
    chooser.value = "";
  };
  const invitation = button("Drop an image here, or choose one", () => chooser.click(), { class: "invitation" });
  const chooseButton = button("New image…", () => chooser.click());
  const cropButton = button("Crop…", () => openCrop(held), { disabled: "" });

  store.watch((changed) => {
    invitation.hidden = chooseButton.hidden = cropButton.hidden = store.values.source !== "upload";
    invitation.classList.toggle("over-picture", hasImage());
    if (host.notice.textContent === refusal && changed.some((key) => IMAGE_KEYS.includes(key))) host.say("");
  });

  return { invitation, buttons: [chooseButton, cropButton], unseen: [chooser, crop.node], choose, hasImage };
}
