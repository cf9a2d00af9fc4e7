// A link reaches its destination even if that is filtered out or folded away, and Back undoes it.
const links = [...document.querySelectorAll("a")];
const scrollers = [...document.querySelectorAll(".scroll, .wide")];
const only = document.getElementById("only");

function reveal(destination, operator) {
  if (destination.hidden) {
    filter.value = "";
    applyFilter();
  }
  destination.closest("details")?.setAttribute("open", "");
  const scroller = destination.closest(".scroll");
  const isNode = destination instanceof SVGElement;
  if (scroller) {
    scroller.scrollIntoView();
    scroller.scrollTop += destination.getBoundingClientRect().top - scroller.getBoundingClientRect().top - 80;
  } else {
    destination.scrollIntoView({ block: isNode ? "center" : "start", inline: "center" });
  }
  const mention = destination.querySelector(`[data-of="${operator}"]`);
  const item = isNode ? destination : mention?.querySelector(".next") ?? (scroller && destination.querySelector(ITEMS));
  if (!item) destination.tabIndex = -1;
  (item || destination).focus({ preventScroll: true });
}

// Marks all the commands of one operator.
function follow(operator) {
  for (const run of document.querySelectorAll(".same")) run.classList.remove("same");
  const mentions = document.querySelectorAll(`[data-of="${operator}"]`);
  for (const mention of mentions) mention.closest(".run").classList.add("same");
  const total = document.querySelector(`#${operator} .commands`).ariaLabel;
  only.querySelector("span").textContent = `the ${total} of ${mentions[0].querySelector("a").textContent}`;
  only.hidden = false;
}
only?.addEventListener("change", () => {
  for (const run of document.querySelectorAll(".same")) setTabStop(run.querySelector(ITEMS));
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const positions = scrollers.map((each) => [each.scrollLeft, each.scrollTop]);
  const left = { link: links.indexOf(link), filter: filter.value, order: sortKey(), positions, y: scrollY };
  history.replaceState(left, "");
  const href = link.getAttribute("href");
  if (link.dataset.follow) follow(link.dataset.follow);
  if (location.hash !== href) location.hash = href;
  reveal(document.getElementById(href.slice(1)), link.dataset.follow);
});

function revealTarget() {
  const destination = document.getElementById(location.hash.slice(1));
  if (destination) reveal(destination);
}

// After the browser's own scrolling, which knows nothing of the tables'.
addEventListener("popstate", ({ state }) => {
  if (!state) return revealTarget();
  requestAnimationFrame(() => {
    if (state.order !== sortKey()) sortBy(state.order);
    filter.value = state.filter;
    applyFilter();
    state.positions.forEach((position, index) => scrollers[index].scrollTo(...position));
    scrollTo(0, state.y);
    links[state.link].focus({ preventScroll: true });
  });
});
addEventListener("load", revealTarget);
