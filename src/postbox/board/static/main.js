// Draw the view that the URL names, with the sidebar, what needs the person, and the open card.

import { takeToken } from "./access.js";
import { refreshSoon } from "./acting.js";
import { look } from "./api.js";
import { showDetail } from "./detail.js";
import { byId, h, patch } from "./dom.js";
import { showFilters } from "./filters.js";
import { icon } from "./icons.js";
import "./keys.js";
import { stayLive } from "./live.js";
import { loadNeeds, showNeeds } from "./needs.js";
import { linkTo, place } from "./place.js";
import { showSidebar } from "./sidebar.js";
import { showTrends } from "./trends.js";
import { VIEWS } from "./views/index.js";

const current = () => VIEWS.find(({ name }) => name === place().view) ?? VIEWS[0];

function showFrame() {
  patch(byId("views"), VIEWS.map((view, index) =>
    h("a", { href: linkTo({ view: index ? view.name : "" }), "aria-current": view === current() && "page" }, view.label)));
  byId("filters").hidden = !current().filtered;
  showFilters();
}

async function draw() {
  const view = current();
  const [data, needs] = await Promise.all([view.load(), loadNeeds(), showDetail()]);
  // On a narrow screen the list is above the view, which would jump if they were drawn apart.
  showNeeds(needs);
  if (view === current()) view.show(byId("view"), data);
  const beside = await look("sidebar");
  document.title = `${needs.count ? `(${needs.count}) ` : ""}${beside.name} · postbox`;
  showSidebar(beside);
  showFilters(beside.choices);
  await showTrends();
}

addEventListener("hashchange", async () => {
  await takeToken();
  showFrame();
  refreshSoon();
});

patch(byId("theme"), icon("theme"));
await takeToken();
showFrame();
stayLive(draw);
