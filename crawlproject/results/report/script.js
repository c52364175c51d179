"use strict";
// Only reorders and hides what is there, and writes nothing but numbers into the page.

const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

for (const box of document.querySelectorAll(".listing")) {
  const body = box.querySelector("tbody");
  const rows = [...body.rows];
  const heads = [...box.querySelectorAll("th")];

  heads.forEach((head, column) => {
    const isNumber = head.classList.contains("n");
    const value = (row) => (isNumber ? Number(row.cells[column].dataset.value) : row.cells[column].textContent.trim());
    head.querySelector("button").addEventListener("click", () => {
      const before = head.getAttribute("aria-sort");
      const sign = (before ? before === "ascending" : isNumber) ? -1 : 1;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = rows.map((row) => [value(row), row]);
      keyed.sort(([a], [b]) => sign * (isNumber ? a - b : collator.compare(a, b)));
      body.append(...keyed.map(([, row]) => row));
    });
  });

  const field = box.querySelector("input");
  if (!field) continue;
  let texts;
  field.addEventListener("input", () => {
    // An address is shown short and decoded, but may be pasted whole.
    const links = (row) => [...row.querySelectorAll("a")].map((link) => link.href).join(" ");
    texts ??= rows.map((row) => [folded([...row.cells].map((cell) => cell.textContent).join(" ")), folded(links(row))]);
    const words = folded(field.value).split(/\s+/);
    rows.forEach((row, n) => {
      row.hidden = !words.every((word) => texts[n][Number(/^https?:\/\//.test(word))].includes(word));
    });
    const count = rows.filter((row) => !row.hidden).length;
    box.querySelector("output").textContent = field.value ? `${count} of ${rows.length} rows` : "";
  });
}

const picture = document.querySelector(".picture");
const stress = () => {
  const node = (picture.querySelector(".node:hover") ?? picture.querySelector(".node:focus"))?.dataset.node;
  picture.classList.toggle("chosen", node !== undefined);
  for (const arrow of picture.querySelectorAll(".arrow")) {
    arrow.classList.toggle("out", arrow.dataset.source === node);
    arrow.classList.toggle("in", arrow.dataset.target === node);
  }
};
for (const type of ["pointerover", "pointerout", "focusin", "focusout"]) {
  picture?.parentElement.addEventListener(type, stress); // on the picture, they would make it a stop for Tab
}
