"use strict";
const tip = document.getElementById("tip");
const table = document.getElementById("operators");
const filter = document.getElementById("filter");
const rows = [...table.tBodies[0].rows];

document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
  tip.textContent = target.closest?.("[data-tip]")?.dataset.tip ?? "";
  tip.hidden = !tip.textContent;
  tip.style.left = "0"; // so that its width does not depend on where it was
  const above = clientY + 36 + tip.offsetHeight > innerHeight;
  tip.style.top = `${above ? clientY - 28 - tip.offsetHeight : clientY + 36}px`;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
});
document.addEventListener("scroll", () => (tip.hidden = true), true);

document.addEventListener("pointerover", ({ target }) => {
  for (const wire of document.querySelectorAll(".traced")) wire.classList.remove("traced");
  const node = target.closest("[data-wires]");
  const wires = node?.closest("svg").querySelector(".wires").children;
  for (const number of node?.dataset.wires.split(" ") ?? []) wires[number].classList.add("traced");
});

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
}
filter.addEventListener("input", applyFilter);

for (const button of table.querySelectorAll("[data-sort]")) {
  button.addEventListener("click", () => {
    const key = button.dataset.sort;
    const sign = key === "order" ? 1 : -1;
    const sorted = document.createDocumentFragment();
    for (const row of rows.sort((a, b) => sign * (a.dataset[key] - b.dataset[key]))) sorted.append(row);
    table.tBodies[0].append(sorted);
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    button.parentElement.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  });
}

// A link must reach its destination even if that is filtered out or folded away.
document.addEventListener("click", ({ target }) => {
  const href = target.closest("a")?.getAttribute("href");
  const destination = href && document.getElementById(href.slice(1));
  if (destination?.hidden) {
    filter.value = "";
    applyFilter();
  }
  destination?.closest("details")?.setAttribute("open", "");
});
