// What every page shares: local times, live regions, rows that answer a click, and switches that show one panel of several.

const LOCAL_TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) time.textContent = LOCAL_TIME.format(new Date(time.dateTime));
}

// Radio buttons with `data-shows` reveal the element of that id, and hide those of the others in their group.
function showChosenPanels() {
  for (const choice of document.querySelectorAll("[data-shows]")) {
    const panel = document.getElementById(choice.dataset.shows);
    panel.hidden = panel.disabled = !choice.checked;
  }
}

function followRow({ target }) {
  if (target.closest("a, label") || !getSelection().isCollapsed) return;
  target.closest(".linked tbody tr")?.querySelector("a, label").click();
}

// An element with `data-refresh` is fetched again after that many seconds, until it comes back without.
// The service answers 204 while its `data-state` is current.
function keepLive(region, shown = region.outerHTML) {
  setTimeout(async () => {
    if (document.hidden) return keepLive(region, shown);
    const headers = { "X-Shown-State": region.dataset.state ?? "" };
    const html = await fetch(location.href, { headers })
      .then((response) => (response.status < 500 ? response.text() : null))
      .catch(() => null);
    document.querySelector("#offline").hidden = html !== null;
    if (!html) return keepLive(region, shown);
    const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(region.id);
    if (!fresh?.dataset.refresh) return location.reload(); // Finished, or signed out.
    if (fresh.outerHTML === shown) return keepLive(region, shown);
    keepLive(fresh);
    const focused = region.contains(document.activeElement) && document.activeElement.id;
    localiseTimes(fresh);
    region.replaceWith(fresh);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }, 1000 * region.dataset.refresh);
}

document.querySelectorAll("[data-refresh]").forEach((region) => keepLive(region));
localiseTimes(document);
showChosenPanels();
document.addEventListener("change", showChosenPanels);
document.addEventListener("click", followRow);
