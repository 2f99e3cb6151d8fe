// The page's contents, and its tables: sorting, filtering, and rows that wait as text until they are wanted.
(() => {
  const MORE_ROWS = 200;
  const PRINTED_PIXELS = 960;
  const SIZE = /^([\d,.]+) (B|KiB|MiB|GiB|TiB)$/;
  const collator = new Intl.Collator("en", { numeric: true });

  // A number where the text is one, or is a size such as 16 KiB; else the text.
  function sortKey(cell) {
    const text = cell ? cell.textContent.trim() : "";
    const size = SIZE.exec(text);
    const number = parseFloat(text.replaceAll(",", ""));
    if (size) return number * 1024 ** "BKMGT".indexOf(size[2][0]);
    return Number.isNaN(number) || cell.classList.contains("t") ? text : number;
  }

  function compare(one, other) {
    if (typeof one !== typeof other) return typeof one === "number" ? -1 : 1;
    return typeof one === "number" ? one - other : collator.compare(one, other);
  }

  class Table {
    constructor(element) {
      this.element = element;
      this.body = element.querySelector("tbody");
      this.waiting = element.querySelector("script");
      this.filter = element.querySelector("input");
      this.below = element.querySelector(".below");
      this.limit = Number(element.dataset.first);
      this.filter?.addEventListener("input", () => this.show());
      this.below.querySelector("button").addEventListener("click", () => this.grow(2 * this.limit + MORE_ROWS));
      element.querySelector("thead").addEventListener("click", (event) => this.sort(event.target.closest("th")));
      this.scroller = element.querySelector(".scroll");
      this.scroller.addEventListener("scroll", () => this.pinLabels(), { once: true });
      this.scroller.addEventListener("scroll", () => this.fade());
      new ResizeObserver(() => this.fade()).observe(this.body);
    }

    // The right edge fades while there is more beyond it.
    fade() {
      const { scrollWidth, scrollLeft, clientWidth } = this.scroller;
      this.scroller.classList.toggle("wider", scrollWidth - scrollLeft - clientWidth > 2);
    }

    // Keeps the columns that name each row in view, as far as they leave room for the rest.
    pinLabels() {
      const headers = [...this.element.querySelectorAll("th")].slice(0, Number(this.element.dataset.labels));
      let left = 0;
      const rules = headers.map(({ offsetWidth }, at) => (left += offsetWidth) > this.scroller.clientWidth / 2 ? "" : `
        :is(th, td):nth-child(${at + 1}) { position: sticky; left: ${left - offsetWidth}px; }
        th:nth-child(${at + 1}) { z-index: 2; }
        tbody td:nth-child(${at + 1}) { background: var(--tone-fill, #FFF); box-shadow: 1px 0 var(--rule); }`);
      this.element.append(Object.assign(document.createElement("style"), { textContent: `@scope { ${rules.join("")} }` }));
    }

    get rows() {
      if (!this.parsed) {
        const template = document.createElement("template");
        template.innerHTML = this.waiting?.text ?? "";
        this.parsed = [...this.body.rows, ...template.content.children];
      }
      return this.parsed;
    }

    // The rows that hold every word of the filter.
    get matching() {
      const words = this.filter?.value.toLowerCase().match(/\S+/g);
      if (!words) return this.rows;
      return this.rows.filter((row) => {
        row.words ??= Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
        return words.every((word) => row.words.includes(word));
      });
    }

    show() {
      const matching = this.matching;
      const shown = matching.slice(0, this.limit);
      const filtered = matching.length < this.rows.length;
      const count = (rows) => rows.length.toLocaleString("en");
      this.body.replaceChildren(...shown);
      this.below.hidden = shown.length === this.rows.length;
      this.below.firstChild.textContent = `${count(shown)} of ${count(matching)} ${filtered ? "matching " : ""}rows`;
      this.below.lastChild.hidden = shown.length === matching.length;
    }

    grow(limit) {
      if (limit > this.limit) this.scroller.classList.add("grown");
      this.limit = Math.max(this.limit, limit);
      this.show();
    }

    // Empty cells go last either way.
    sort(header) {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      const keyed = this.rows.map((row) => [sortKey(row.cells[header.cellIndex]), row]);
      keyed.sort(([one], [other]) => (one === "") - (other === "") || sign * compare(one, other));
      this.parsed = keyed.map(([, row]) => row);
      this.show();
    }

    // Brings the row with this id into the page, if it is one of this table's.
    reveal(id) {
      if (!this.parsed && !this.waiting?.text.includes(` id="${id}"`)) return;
      const position = this.rows.findIndex((row) => row.id === id);
      if (position < 0) return;
      if (this.filter) this.filter.value = "";
      this.grow(position + 5);
    }
  }

  const tables = new Map(Array.from(document.querySelectorAll(".table"), (element) => [element, new Table(element)]));
  const empty = [...tables.values()].filter((table) => !table.body.rows.length);
  const near = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      near.unobserve(target);
      tables.get(target).show();
    }
  }, { rootMargin: "800px" });
  for (const table of empty) near.observe(table.element);

  addEventListener("beforeprint", () => {
    for (const table of empty) table.show();
    // Charts keep the width that they were drawn at, so the page is scaled to the paper and not laid out anew.
    const width = Math.max(document.querySelector("section").clientWidth, PRINTED_PIXELS);
    document.body.style.cssText = `--width: ${width}px; --fit: ${PRINTED_PIXELS / width}`;
    for (const table of document.querySelectorAll("table")) table.style.setProperty("--fit", Math.min(1, width / table.offsetWidth));
  });

  function jump(id) {
    if (!id) return;
    if (!document.getElementById(id)) for (const table of tables.values()) table.reveal(id);
    const place = document.getElementById(id);
    document.querySelector(".found")?.classList.remove("found");
    place?.classList.add("found");
    place?.scrollIntoView();
  }

  const contents = document.querySelector("nav details");
  const wide = matchMedia("(min-width: 1000px)");
  (wide.onchange = () => { contents.open = wide.matches; })();
  addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link) return;
    contents.open = wide.matches;
    jump(link.hash.slice(1));
  });
  addEventListener("load", () => jump(location.hash.slice(1)));

  const reading = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const link = contents.querySelector(`a[href="#${target.id || target.firstElementChild.id}"]`);
      if (link) link.ariaCurrent = isIntersecting ? "true" : null;
    }
  }, { rootMargin: "-12% 0px -87% 0px" });
  for (const section of document.querySelectorAll("section")) reading.observe(section);
})();
