import idiomorph from "idiomorph/dist/idiomorph.esm.js" with { type: "text" };
import actions from "./assets/actions.js" with { type: "text" };
import base from "./assets/base.css" with { type: "text" };
import charts from "./assets/charts.css" with { type: "text" };
import icon from "./assets/icon.svg" with { type: "text" };
import page from "./assets/page.js" with { type: "text" };
import refresh from "./assets/refresh.js" with { type: "text" };
import views from "./assets/views.css" with { type: "text" };

const SCRIPT = "text/javascript; charset=utf-8";

/** The files under /assets/. Importing them puts them inside the binary. */
export const ASSETS: Record<string, { type: string; text: string }> = {
  "page.css": { type: "text/css; charset=utf-8", text: base + views + charts },
  "icon.svg": { type: "image/svg+xml", text: icon },
  "page.js": { type: SCRIPT, text: page },
  "actions.js": { type: SCRIPT, text: actions },
  "refresh.js": { type: SCRIPT, text: refresh },
  "idiomorph.js": { type: SCRIPT, text: idiomorph },
};
