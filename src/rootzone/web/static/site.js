import { call, element, onSubmit } from "./forms.js";

// Times are the greenhouse's own wall clock, which need not be this phone's, so they are handled as if in UTC.
function shotsOf(plan, now) {
  const field = name => plan.elements[name].value;
  const at = name => Date.parse(`${now.slice(0, 10)}T${field(name)}Z`);
  const count = Number(field("shots")), day = 86400000;
  const start = at("from"), end = at("to") + (at("to") < start ? day : 0), shift = end <= Date.parse(`${now}Z`) ? day : 0;
  return Array.from({ length: Math.max(count, 1) }, (_, i) => ({
    plan: plan.name,
    time: new Date(start + shift + ((end - start) * i) / Math.max(count - 1, 1)).toISOString().slice(0, 16),
    amount: count && Number(field("amount")),
  }));
}

onSubmit("#plans", async form => {
  const { run, site, now } = form.dataset;
  const shots = [...form.querySelectorAll("fieldset")].flatMap(plan => shotsOf(plan, now));
  const rows = await call("/api/plans", { run, site, shots });
  form.querySelector("table").replaceChildren(...rows.map(row => {
    const line = element("tr");
    line.append(element("th", row.plan), Object.assign(element("td", row.words), { className: "words" }));
    return line;
  }));
});

// Not while someone is comparing plans.
setInterval(() => document.querySelector("#plans td, #plans :focus") || location.reload(), 120000);
