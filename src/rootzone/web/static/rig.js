import { call, element, telling } from "./forms.js";

const $ = selector => document.querySelector(selector);
let shown = "";

function show(status) {
  $("#state").textContent = status.state[0].toUpperCase() + status.state.slice(1) + (status.site ? `: ${status.site}` : "");
  $("#where").textContent = status.summary;
  $("#dry").checked = status.dry_run;
  $("[data-action=resume]").hidden = status.state !== "stopped";
  $("#journal").replaceChildren(...status.journal.slice(-12).reverse().map(line => element("li", line)));
  if (shown === (shown = JSON.stringify(status.latest))) return;
  $("#latest").replaceChildren(...status.latest.map(shot => {
    const figure = element("figure");
    figure.append(Object.assign(new Image(), { src: `/overlays/${shot.number}.jpg`, alt: "" }), element("figcaption", shot.caption));
    return figure;
  }));
}

function order(action) {
  telling($("output"), async () => show(await call("/api/rig", { action, site: $("#site").value })));
}

for (const button of document.querySelectorAll("[data-action]")) button.onclick = () => order(button.dataset.action);
$("#dry").onchange = event => order(event.target.checked ? "dry run" : "real run");
document.addEventListener("keydown", event => event.key === "Escape" && order("stop"));

async function follow() {
  await call("/api/rig").then(show, error => { $("#state").textContent = error.message; });
  setTimeout(follow, 700);
}
follow();
