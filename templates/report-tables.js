// The page's tables: filtering, sorting, copying, and cutting wide ones into bands of columns.
const MORE_ROWS = 200;
const SIZES = /(?<![\d.])(\d+(?:\.\d+)?) ?(b|[kmgt]ib)\b/g;
const collator = new Intl.Collator("en", { numeric: true });

const bytesOf = (number, unit) => Math.round(number * 1024 ** "bkmgt".indexOf(unit[0]));
const plain = (text) => text.trim().toLowerCase().replace(/(?<=\d),(?=\d{3})/g, "");
// "8 KiB" and "8,192 B" both become the one word "8192b".
const inBytes = (text) => plain(text).replace(SIZES, (_, number, unit) => `${bytesOf(number, unit)}b`);
const isSize = (word) => /^\d+b$/.test(word);

// A number or a size is found only whole, so that 8 finds neither 128 nor 0.8.
function patternOf(word) {
  const literal = word.replace(/\W/g, "\\$&");
  if (isSize(word)) return new RegExp(`(?<![a-z\\d.])${word}`);
  return new RegExp(/^\d+(\.\d+)?$/.test(word) ? `(?<!\\d|\\d\\.)${literal}(?!\\.?\\d)` : literal);
}

// A number where the text is one, or is a size; else the text.
function sortKey(cell) {
  const text = inBytes(cell?.textContent ?? "");
  const number = parseFloat(text);
  return Number.isNaN(number) || (cell.classList.contains("t") && !isSize(text)) ? text : number;
}

function compare(one, other) {
  if (typeof one !== typeof other) return typeof one === "number" ? -1 : 1;
  return typeof one === "number" ? one - other : collator.compare(one, other);
}

// A cell for a spreadsheet, which must never take a log's text for a formula.
function fieldOf(cell) {
  const text = cell?.textContent.trim() ?? "";
  if (/^([-+]?[\d,.]+(E[-+]\d+)?%?)?$/.test(text) && !cell?.matches(".t")) return text.replaceAll(",", "");
  return `"${text.replace(/^[-+=@]/, "'$&").replaceAll('"', '""')}"`;
}

// Cuts columns into the fewest bands, of about equal width, that have room.
function bandsOf(columns, widthOf, room) {
  const total = columns.reduce((sum, at) => sum + widthOf(at), 0);
  const bands = Array.from({ length: Math.ceil(total / room) || 1 }, () => []);
  let left = 0;
  for (const at of columns) {
    bands[Math.floor(bands.length * (left + widthOf(at) / 2) / total)].push(at);
    left += widthOf(at);
  }
  return bands.filter((band) => band.length);
}

class Table {
  constructor(element) {
    this.element = element;
    // The table as it was written stays whole. What is shown is drawn from copies of its cells.
    this.source = element.querySelector("table");
    this.headers = [...this.source.tHead.rows[0].cells];
    this.headers.forEach((header, at) => { header.dataset.at = at; });
    this.waiting = element.querySelector("script")?.text ?? "";
    this.filter = element.querySelector("input");
    this.scroller = element.querySelector(".scroll");
    this.labels = JSON.parse(element.dataset.labels);
    this.limit = Number(element.dataset.first);
    this.bandColumns = Number(element.dataset.band) || Infinity;
    this.isHeatmap = element.matches(".heatmap");

    this.resizing = new ResizeObserver(() => this.fade());
    this.resizing.observe(this.source);
    this.scroller.onscroll = () => { this.fade(); this.pin(); };
    this.scroller.onclick = ({ target }) => target.closest("th") && this.sort(target.closest("th").dataset.at);
    element.querySelector(".grow").onclick = () => this.grow(2 * this.limit + MORE_ROWS);
    element.querySelector(".copy").onclick = () => this.copy();
    element.querySelector(".download").onclick = () => this.download();
    if (this.bandColumns < Infinity) this.show();
  }

  // The rows that are not shown at first wait as text until they are wanted.
  get rows() {
    if (!this.parsed) {
      const template = Object.assign(document.createElement("template"), { innerHTML: this.waiting });
      this.parsed = [...this.source.tBodies[0].rows, ...template.content.children];
    }
    return this.parsed;
  }

  // What a filter searches: bytes as sizes, and not the log's line numbers. Units stay, for a search for "GiB".
  textOf(row) {
    const text = Array.from(row.cells, (cell, at) => {
      const header = this.headers[at].textContent;
      if (header === "Line") return "";
      return header.endsWith("(B)") ? `${cell.textContent} B` : cell.textContent;
    }).join("|");
    return [inBytes(text), plain(text).match(/[kmgt]ib/g)].join("|");
  }

  hasValues(row, columns) {
    return columns.some((at) => !this.labels.includes(at) && row.cells[at]?.textContent.trim());
  }

  // The rows that hold every word of the filter. In a heatmap, a size picks its column.
  matching() {
    let words = inBytes(this.filter?.value ?? "").match(/\S+/g) ?? [];
    let columns = [...this.headers.keys()];
    let rows = this.rows;
    const sizeOf = (at) => inBytes(this.headers[at].textContent);
    const picked = columns.filter((at) => isSize(sizeOf(at)) && words.includes(sizeOf(at)));
    if (picked.length) {
      words = words.filter((word) => !picked.map(sizeOf).includes(word));
      columns = [...this.labels, ...picked];
      rows = rows.filter((row) => this.hasValues(row, picked));
    }
    const patterns = words.map(patternOf);
    return { columns, rows: rows.filter((row) => patterns.every((pattern) => pattern.test(row.words ??= this.textOf(row)))) };
  }

  // Each band is a table of its own, which repeats the title and the labels.
  draw(rows, columns, labels, widthOf, room) {
    const bands = bandsOf(columns.filter((at) => !labels.includes(at)), widthOf, room);
    const tables = (bands.length > 1 ? bands : [columns]).map((band, position) => {
      const own = columns.filter((at) => labels.includes(at) || band.includes(at));
      const copyOf = (row) => {
        const copy = row.cloneNode();
        if (position) copy.removeAttribute("id");
        copy.append(...own.flatMap((at) => row.cells[at]?.cloneNode(true) ?? []));
        return copy;
      };
      const table = document.createElement("table");
      if (position) table.createCaption().textContent = `${this.element.ariaLabel}, continued`;
      table.createTHead().append(copyOf(this.source.tHead.rows[0]));
      const body = table.createTBody();
      for (const row of rows) if (!position || !this.isHeatmap || this.hasValues(row, own)) body.append(copyOf(row));
      if (this.source.tFoot) table.createTFoot().append(copyOf(this.source.tFoot.rows[0]));
      return table;
    });
    this.scroller.replaceChildren(...tables);
    this.scroller.style.setProperty("--rows", this.scroller.querySelectorAll("tr, caption").length);
    return tables;
  }

  show() {
    const { rows, columns } = this.matching();
    const shown = rows.slice(0, this.limit);
    const count = (some) => some.length.toLocaleString("en");
    this.resizing.disconnect();
    this.resizing.observe(this.draw(shown, columns, this.labels, () => 1, this.bandColumns)[0]);
    this.pin();
    const counted = this.element.querySelector(".below span");
    counted.textContent = `${count(shown)} of ${count(rows)} ${rows.length < this.rows.length ? "matching " : ""}rows`;
    counted.hidden = shown.length === this.rows.length;
    this.element.querySelector(".grow").hidden = shown.length === rows.length;
  }

  // A table may shrink a little to fit the paper. Beyond that, it is cut into bands.
  showOnPaper(pixels) {
    const { rows, columns } = this.matching();
    const shown = rows.slice(0, this.limit);
    const [whole] = this.draw(shown, columns, [], () => 1, Infinity);
    const widths = new Map(columns.map((at, position) => [at, whole.rows[0].cells[position].offsetWidth]));
    const labels = this.labelsWithin(pixels / 3, (at) => widths.get(at));
    const room = labels.reduce((rest, at) => rest - widths.get(at), 1.2 * pixels);
    for (const table of this.draw(shown, columns, labels, (at) => widths.get(at), Math.max(room, pixels / 2))) {
      table.style.zoom = Math.min(1, pixels / table.offsetWidth);
    }
  }

  // The first label, and as many more as have room.
  labelsWithin(pixels, widthOf) {
    let width = 0;
    return this.labels.filter((at, position) => (width += widthOf(at)) <= pixels || !position);
  }

  // Keeps the columns that name each row in view.
  pin() {
    if (!this.scroller.scrollLeft) return;
    for (const table of this.scroller.querySelectorAll("table:not(:has(.pinned))")) {
      const widths = Array.from(table.rows[0].cells, (header) => header.offsetWidth);
      let left = 0;
      for (const at of this.labelsWithin(this.scroller.clientWidth / 2, (at) => widths[at])) {
        for (const { cells } of table.rows) {
          cells[at].classList.add("pinned");
          cells[at].style.left = `${left}px`;
        }
        left += widths[at];
      }
    }
  }

  // The right edge fades while there is more beyond it.
  fade() {
    const { scrollWidth, scrollLeft, clientWidth } = this.scroller;
    this.scroller.classList.toggle("wider", scrollWidth - scrollLeft - clientWidth > 2);
  }

  grow(limit) {
    if (limit > this.limit) this.scroller.classList.add("grown");
    this.limit = Math.max(this.limit, limit);
    this.show();
  }

  // Empty cells go last either way.
  sort(at) {
    const sign = this.headers[at].ariaSort === "ascending" ? -1 : 1;
    for (const header of this.headers) header.ariaSort = null;
    this.headers[at].ariaSort = sign > 0 ? "ascending" : "descending";
    const keyed = this.rows.map((row) => [sortKey(row.cells[at]), row]);
    keyed.sort(([one], [other]) => (one === "") - (other === "") || sign * compare(one, other));
    this.parsed = keyed.map(([, row]) => row);
    this.show();
    this.scroller.querySelector("[aria-sort] button").focus({ preventScroll: true });
  }

  // Brings the row with this id into the page, if it is one of this table's.
  reveal(id) {
    if (!this.parsed && !this.waiting.includes(` id="${id}"`)) return;
    const position = this.rows.findIndex((row) => row.id === id);
    if (position < 0) return;
    if (this.filter) this.filter.value = "";
    this.grow(position + 5);
  }

  // Every row that matches, whether it is shown or not.
  asText(separator) {
    const { rows, columns } = this.matching();
    const lineOf = (row) => columns.map((at) => fieldOf(row.cells[at])).join(separator);
    return [this.source.tHead.rows[0], ...rows].map(lineOf).join("\r\n");
  }

  // navigator.clipboard is missing from a page that is served over plain HTTP.
  copy() {
    addEventListener("copy", (event) => {
      event.preventDefault();
      event.clipboardData.setData("text/plain", this.asText("\t"));
      this.element.querySelector(".copy").textContent = "Copied";
    }, { once: true });
    document.execCommand("copy");
    setTimeout(() => { this.element.querySelector(".copy").textContent = "Copy"; }, 1500);
  }

  // Excel reads UTF-8 only after a byte order mark.
  download() {
    const href = URL.createObjectURL(new Blob(["\ufeff", this.asText(",")], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: `${this.element.id}.csv` }).click();
  }
}

const tables = Array.from(document.querySelectorAll(".table"), (element) => new Table(element));
