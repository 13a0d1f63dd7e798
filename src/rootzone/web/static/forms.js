// What all pages share. Users' text goes in through textContent, never as markup.

export async function call(path, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, sent).catch(() => { throw new Error("The service does not answer."); });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (response.ok) return answer;
  throw new Error(Array.isArray(answer.detail) ? `${answer.detail[0].loc.at(-1)}: ${answer.detail[0].msg}` : answer.detail);
}

// Shows what `work` returns, or why it failed.
export async function telling(output, work) {
  try {
    output.textContent = (await work()) ?? "";
    output.className = "";
  } catch (error) {
    output.textContent = error.message;
    output.className = "failed";
  }
}

export function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

export function onSubmit(selector, work) {
  for (const form of document.querySelectorAll(selector)) {
    form.addEventListener("submit", event => {
      event.preventDefault();
      telling(form.querySelector("output"), () => work(form));
    });
  }
}

onSubmit("#login", async form => {
  location.assign((await call("/login", { token: form.elements.token.value })).next);
});

onSubmit("form[data-sheet]", async form => {
  const fields = [...form.querySelectorAll("[data-name]")].filter(field => field.value.trim());
  if (!fields.length) throw new Error("Nothing is filled in.");
  const values = Object.fromEntries(fields.map(field => [field.dataset.name, field.value]));
  const site = form.elements.site.value.trim();
  await call("/api/observations", { sheet: form.dataset.sheet, site, time: form.elements.time.value, values });
  for (const field of fields) field.value = "";
  return `Saved for ${site}.`;
});
