"use strict";
// Sorts and filters the table of runs. Cells are read as text and moved, never written.
const table = document.getElementById("runs");
const filter = document.getElementById("filter");
const headers = [...table.tHead.rows[0].cells];
const names = headers.map((header) => header.textContent.toLowerCase());
const MISSING = "–";

// A cell's value is a number, lower-case text, or null.
const rows = [...table.tBodies[0].rows].map((element) => {
  const cells = [...element.cells];
  const texts = cells.map((cell) => cell.textContent.toLowerCase());
  const values = cells.map((cell, index) =>
    texts[index] === MISSING ? null : "value" in cell.dataset ? Number(cell.dataset.value.replace("inf", "Infinity")) : texts[index],
  );
  const plain = texts.map((text) => text.replaceAll(",", ""));
  return { element, texts, values, text: [...texts, ...plain].join("\n") };
});

const collator = new Intl.Collator("en");

function sortBy(column) {
  const sign = headers[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headers.forEach((header) => header.removeAttribute("aria-sort"));
  headers[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  rows.sort((first, second) => {
    const [a, b] = [first.values[column], second.values[column]];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  });
  const body = document.createElement("tbody");
  table.tBodies[0].remove();
  rows.forEach((row) => body.append(row.element));
  table.append(body);
}

// A word is a test on a column, such as seed=0 or ood_acc>0.5, or else text to find anywhere in the row.
function parse(word) {
  const [, name, operator, wanted] = word.match(/^([\w.]+)(!=|<=|>=|=|<|>)(.+)$/) ?? [];
  const column = names.indexOf(name);
  if (column < 0) return (row) => row.text.includes(word);
  const number = Number(wanted.replace(/[,_]/g, ""));
  return (row) => {
    const [value, text] = [row.values[column], row.texts[column]];
    const equal = value === number || text === wanted || text.split(", ").includes(wanted);
    if (operator === "=" || operator === "!=") return equal === (operator === "=");
    if (typeof value !== "number") return false;
    return (operator[0] === "<" ? value < number : value > number) || (operator[1] === "=" && equal);
  };
}

function applyFilter() {
  const tests = filter.value.toLowerCase().split(/\s+/).filter(Boolean).map(parse);
  rows.forEach((row) => (row.element.hidden = !tests.every((test) => test(row))));
  const shown = rows.filter((row) => !row.element.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${rows.length} runs. Click a heading to sort.`;
}

headers.forEach((header, column) => header.addEventListener("click", () => sortBy(column)));
filter.addEventListener("input", applyFilter);
applyFilter();
