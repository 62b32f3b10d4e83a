// Signs in, and shows the view that the address names.

import "./theme.js";
import "./clicks.js";
import "./frame.js";
import "./tiles.js";
import { hasToken, useCode } from "./api.js";
import { askForToken, report } from "./dialogs.js";
import { $ } from "./dom.js";
import { startPolling } from "./feed.js";

const VIEWS = ["live", "control", "history"];

async function route() {
  const code = location.hash.match(/^#code=([\w-]+)$/)?.[1];
  if (code) {
    history.replaceState(null, "", "#live");
    await useCode(code).catch(
      () => hasToken() || askForToken("That link was used already, or is too old."),
    );
  }
  const [wanted, query] = location.hash.slice(1).split("?");
  const view = VIEWS.includes(wanted) ? wanted : "live";
  for (const name of VIEWS) {
    $(`#${name}-view`).hidden = name !== view;
    $(`nav a[href="#${name}"]`).ariaCurrent = name === view ? "page" : null;
  }
  scrollTo(0, 0);
  $("#tiles").hidden = view === "history";
  const module = await import(`./${view}.js`);
  await module.show?.(new URLSearchParams(query)).catch(report);
}

addEventListener("hashchange", route);
startPolling();
await route();
// Fetched now, since a module that fails to load while the service is down is never loaded again.
for (const view of VIEWS) import(`./${view}.js`);
