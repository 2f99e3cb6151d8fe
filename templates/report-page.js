// The page as a whole: its contents, its addresses and printing.
const contents = document.querySelector("nav details");
const wide = matchMedia("(min-width: 1000px)");
contents.open = wide.matches;
wide.onchange = () => { contents.open = wide.matches; };
contents.onclick = ({ target }) => { if (target.closest("a")) contents.open = wide.matches; };

const reading = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const link = contents.querySelector(`a[href="#${target.id || target.firstElementChild.id}"]`);
    if (link) link.ariaCurrent = isIntersecting ? "true" : null;
  }
}, { rootMargin: "-12% 0px -87% 0px" });
for (const section of document.querySelectorAll("section")) reading.observe(section);

// An address is "#id", or "#id=words" for a table with its filter.
function follow() {
  const [[id, words] = ["top"]] = new URLSearchParams(location.hash.slice(1));
  for (const table of tables) {
    if (table.element.id === id && table.filter) {
      table.filter.value = words;
      table.show();
    }
    if (!document.getElementById(id)) table.reveal(id);
  }
  const place = document.getElementById(id);
  document.querySelector(".found")?.classList.remove("found");
  place?.classList.add("found");
  if (history.state) scrollTo(0, history.state.scrollY);
  else place?.scrollIntoView();
}

// The browser's own record of how far the reader had scrolled can lag behind a click.
const remember = (address) => history.replaceState({ scrollY }, "", address);
history.scrollRestoration = "manual";
addEventListener("click", () => remember());
addEventListener("scrollend", () => document.readyState === "complete" && remember());
addEventListener("popstate", follow);
addEventListener("pageshow", () => {
  // After Back or a reload, the browser puts the words back into the filters.
  for (const table of tables) if (table.filter?.value) table.show();
  follow();
});
for (const table of tables) {
  table.filter?.addEventListener("input", () => {
    table.show();
    remember(`#${new URLSearchParams([[table.element.id, table.filter.value]])}`);
  });
}

// The page is laid out at the paper's width first, so that it prints the same from any window.
addEventListener("beforeprint", () => {
  const scrolled = scrollY;
  document.body.classList.add("printing");
  for (const table of tables) table.showOnPaper(document.querySelector("main").clientWidth);
  arrangeCharts();
  plots.forEach(drawChart);
  addEventListener("afterprint", () => {
    document.body.classList.remove("printing");
    for (const table of tables) table.show();
    arrangeCharts();
    scrollTo(0, scrolled);
  }, { once: true });
});
