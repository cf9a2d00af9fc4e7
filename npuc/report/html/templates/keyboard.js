// A graph, map, table or listing is one stop for Tab, and the arrow keys move inside it.
const ITEMS = "a, [data-tip]";
const STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1, PageUp: -12, PageDown: 12, Home: -Infinity, End: Infinity };

function setTabStop(item) {
  const group = item?.matches(ITEMS) && item.closest("[data-group]");
  if (!group) return;
  group.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  item.setAttribute("tabindex", "0");
}

for (const group of document.querySelectorAll("[data-group]")) {
  for (const item of group.querySelectorAll(ITEMS)) {
    item.setAttribute("tabindex", "-1");
    if (item instanceof SVGElement) item.setAttribute("aria-label", item.dataset.tip);
  }
  setTabStop(group.querySelector(ITEMS));
}
document.getElementById("keys").hidden = false;
document.addEventListener("focusin", ({ target }) => setTabStop(target));

function stepFrom(current, candidates, step) {
  const shown = [...candidates].filter((each) => each.checkVisibility());
  return shown[Math.max(0, Math.min(shown.indexOf(current) + step, shown.length - 1))];
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const group = target.matches(ITEMS) && target.closest("[data-group]");
  if (!group || !(key in STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const row = target.closest("tr, .run");
  let next;
  if (row && key !== "ArrowLeft" && key !== "ArrowRight") {
    const others = [...row.parentElement.children].filter((each) => each.querySelector(ITEMS));
    const other = stepFrom(row, others, STEPS[key]);
    next = other.cells?.[target.closest("td").cellIndex].querySelector(ITEMS) ?? other.querySelector(ITEMS);
  } else {
    next = stepFrom(target, group.querySelectorAll(ITEMS), STEPS[key]);
  }
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest", inline: "nearest" });
});
