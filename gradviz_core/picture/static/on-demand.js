// Only a heavy page has this script, ahead of the viewer's. It loads the files that output/on_demand.py writes.

"use strict";

{
  const folder = /** @type {HTMLScriptElement} */ (document.currentScript).src;
  /** @type {WeakMap<HTMLElement, () => void>} for each viewer that is loading, the last action that waits */
  const waiting = new WeakMap();

  /**
   * Puts the inner pictures and their names where a light page has them.
   * @type {(root: HTMLElement, stored: string[]) => void}
   */
  const fill = (root, [names, pictures]) => {
    const template = document.createElement("template");
    template.content.append(pictures);
    root.append(template);
    root.dataset.names = names;
    delete root.dataset.onDemand;
  };

  /** @param {HTMLElement} root */
  const load = (root) => {
    const script = document.createElement("script");
    script.src = new URL(root.dataset.onDemand ?? "", folder).href;
    script.addEventListener("gradviz", (event) => fill(root, /** @type {CustomEvent} */ (event).detail));
    // A server may answer with its error page, and so "load" does not tell.
    script.onload = script.onerror = () => {
      const action = waiting.get(root);
      waiting.delete(root);
      script.remove();
      root.ariaBusy = null;
      if (!root.dataset.onDemand) return action?.();
      const remark = Object.assign(document.createElement("p"), {
        className: "gradviz-notes",
        role: "alert",
      });
      remark.append("The inside of this figure can't be loaded.");
      root.append(remark);
    };
    root.querySelector(":scope > [role=alert]")?.remove();
    root.ariaBusy = "true";
    document.head.append(script);
  };

  /** @type {import("./script/stage.js").Loader} */ (window).gradvizLoad = (root, action) => {
    if (!root.dataset.onDemand) return false;
    if (!waiting.has(root)) load(root);
    waiting.set(root, action);
    return true;
  };
}
