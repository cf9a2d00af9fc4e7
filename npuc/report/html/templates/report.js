"use strict";
// Tips and traced wires, for whatever is pointed at or has the focus; the table's filter and order.
const tip = document.getElementById("tip");
const table = document.getElementById("operators");
const filter = document.getElementById("filter");
const rows = [...table.tBodies[0].rows];

function showTip(target, x, top, bottom) {
  tip.textContent = target?.closest?.("[data-tip]")?.dataset.tip ?? "";
  tip.hidden = !tip.textContent;
  tip.style.left = "0"; // so that its width does not depend on where it was
  const above = bottom + tip.offsetHeight > innerHeight;
  tip.style.top = `${Math.max(0, above ? top - tip.offsetHeight : bottom)}px`;
  tip.style.left = `${Math.max(0, Math.min(x, innerWidth - tip.offsetWidth - 24))}px`;
}

function showFocusTip() {
  const target = document.querySelector(":focus-visible");
  const box = target?.getBoundingClientRect();
  if (box && box.bottom > 0 && box.top < innerHeight) showTip(target, box.left, box.top - 8, box.bottom + 8);
  else tip.hidden = true;
}

function trace({ target }) {
  for (const wire of document.querySelectorAll(".traced")) wire.classList.remove("traced");
  const node = target.closest("[data-wires]");
  const wires = node?.closest("svg").querySelector(".wires").children;
  for (const number of node?.dataset.wires.split(" ") ?? []) wires[number].classList.add("traced");
}

document.addEventListener("pointermove", (e) => showTip(e.target, e.clientX + 12, e.clientY - 28, e.clientY + 36));
document.addEventListener("pointerover", trace);
document.addEventListener("focusin", trace);
document.addEventListener("focusin", showFocusTip);
document.addEventListener("scroll", showFocusTip, true);
document.addEventListener("keydown", ({ key }) => key === "Escape" && (tip.hidden = true));

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  for (const row of rows) row.hidden = !`${row.textContent} ${row.dataset.place}`.toLowerCase().includes(wanted);
  const shown = rows.filter((row) => !row.hidden);
  const cycles = shown.reduce((sum, row) => sum + Number(row.dataset.cycles), 0).toLocaleString("en");
  const verdict = shown.length ? `${shown.length} of ${rows.length} operators, ${cycles} cycles` : "No operator matches.";
  document.getElementById("matches").textContent = wanted && verdict;
  table.tFoot.hidden = Boolean(wanted);
  backToTop();
}
filter.addEventListener("input", applyFilter);

const sortKey = () => table.querySelector("[aria-sort] button").dataset.sort;

function sortBy(key) {
  const sign = key === "order" ? 1 : -1;
  const sorted = document.createDocumentFragment();
  for (const row of rows.sort((a, b) => sign * (a.dataset[key] - b.dataset[key]) || a.dataset.order - b.dataset.order)) sorted.append(row);
  table.tBodies[0].append(sorted);
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  table.querySelector(`[data-sort=${key}]`).parentElement.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  backToTop();
}
for (const button of table.querySelectorAll("[data-sort]")) {
  button.addEventListener("click", () => sortBy(button.dataset.sort));
}

function backToTop() {
  table.parentElement.scrollTop = 0;
  setTabStop(rows.find((row) => !row.hidden)?.querySelector(ITEMS));
}
