// A custom element starts itself however it gets into the page: parsed, swapped in, or shown by a notebook.

import { addAddress, listenToAddress } from "./address.js";
import { addArrows } from "./arrows.js";
import { make, rove } from "./controls.js";
import { addDownload } from "./download.js";
import { addFind } from "./find.js";
import { addFullScreen } from "./fullscreen.js";
import { addInsets } from "./insets.js";
import { addPlayer } from "./player.js";
import { addPointing } from "./pointing.js";
import { addRows } from "./rows.js";
import { addScrolling } from "./scrolling.js";
import { addSource } from "./source.js";
import { Stage } from "./stage.js";
import { addTrail } from "./trail.js";
import { addZoom } from "./zoom.js";

class Viewer extends HTMLElement {
  #started = false;

  connectedCallback() {
    // While the page is being parsed, the element's children are not there yet.
    if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", () => this.#start());
    else this.#start();
  }

  #start() {
    const svg = this.querySelector("svg");
    if (this.#started || !svg?.parentElement) return;
    this.#started = true;
    const stage = new Stage(this, svg.parentElement, svg);
    const lightRows = addSource(stage);
    addPointing(stage, lightRows, addTrail(stage));
    addRows(stage);
    addArrows(stage);
    addPlayer(stage, lightRows);
    addScrolling(stage);
    const zoom = addZoom(stage);
    addInsets(stage, zoom.fit);
    const buttons = [addFind(stage), ...zoom.buttons, addDownload(stage), addFullScreen(stage, zoom.fit)];
    rove(buttons, "ArrowLeft", "ArrowRight");
    stage.bar.append(make("div", "tools", { role: "toolbar", "aria-label": "Graph tools" }, ...buttons));
    addAddress(stage);
  }
}

// Instant navigation and notebooks run the script again.
if (!customElements.get("gradviz-viewer")) {
  customElements.define("gradviz-viewer", Viewer);
  listenToAddress();
}
