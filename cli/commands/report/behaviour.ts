/** The page's script. It only sets classes and attributes, and never makes markup. */
export const BEHAVIOUR = `
const all = (selector) => [...document.querySelectorAll(selector)];
const filter = document.getElementById("filter");
const [search, criticalOnly] = filter.querySelectorAll("input");
const parts = all("[data-of]");
const resources = all("details").map((element) => ({
  id: element.id,
  critical: element.classList.contains("critical"),
  words: [...element.querySelectorAll("summary > :not(.took)")].map((part) => part.textContent).join(" ").toLowerCase(),
}));

function applyFilter() {
  const words = search.value.toLowerCase().split(" ");
  const fits = (resource) => (resource.critical || !criticalOnly.checked) && words.every((word) => resource.words.includes(word));
  const kept = new Set(resources.filter(fits).map(({ id }) => id));
  for (const part of parts) part.classList.toggle("out", !kept.has(part.dataset.of));
  filter.querySelector("output").textContent = kept.size < resources.length ? kept.size + " of " + resources.length : "";
  const first = document.querySelector(".node:not(.out)");
  const panel = document.querySelector("#graph .panel");
  if (first) panel.scrollTop = first.getBBox().y - 40;
}
filter.hidden = false;
filter.addEventListener("input", applyFilter);

function highlight({ target }) {
  for (const part of all(".near")) part.classList.remove("near");
  const id = target.closest(".node")?.dataset.of;
  for (const edge of id ? all(".edge[data-from=" + id + "], .edge[data-to=" + id + "]") : []) {
    edge.classList.add("near");
    for (const end of [edge.dataset.from, edge.dataset.to]) nodes.get(end).classList.add("near");
  }
}
const nodes = new Map(all(".node").map((node) => [node.dataset.of, node]));
for (const type of ["mouseover", "focusin"]) document.getElementById("graph").addEventListener(type, highlight);

function reveal(hash) {
  const element = document.getElementById(hash.slice(1));
  if (!element?.matches("details")) return;
  element.classList.remove("out");
  element.open = true;
}
document.addEventListener("click", ({ target }) => reveal(target.closest("a")?.getAttribute("href") ?? ""));
reveal(location.hash);
`;
