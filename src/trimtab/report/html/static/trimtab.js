// Search in tables. All else on a page works without this script.

const MOST_ADDED = 500;
const unpacked = new WeakMap();
const number = (count) => count.toLocaleString("en");

// The rows that the table does not show, as lists of texts.
async function unpack(packed) {
  if (!packed) return [];
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const columns = await new Response(stream).json();
  return columns[0].map((_, at) => columns.map((column) => column[at]));
}

function rowOf(listing, texts) {
  const row = listing.querySelector("template").content.firstElementChild.cloneNode(true);
  row.querySelectorAll("bdi, small").forEach((field, at) => (field.textContent = texts[at]));
  row.classList.add("added");
  return row;
}

async function search(listing, input) {
  if (!unpacked.has(listing)) unpacked.set(listing, unpack(listing.dataset.packed));
  const rest = await unpacked.get(listing);
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (texts) => {
    const text = texts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const body = listing.querySelector("tbody");
  body.querySelectorAll(".added").forEach((row) => row.remove());
  let found = 0;
  for (const row of body.rows) {
    const fields = row.querySelectorAll("bdi, small, .extra");
    row.hidden = !matches(Array.from(fields, (field) => field.textContent));
    found += !row.hidden;
  }
  const more = words.length ? rest.filter(matches) : [];
  body.append(...more.slice(0, MOST_ADDED).map((texts) => rowOf(listing, texts)));
  const leftOut = Number(listing.dataset.leftOut);
  let status = `${number(found + more.length)} of ${number(listing.dataset.total - leftOut)} match`;
  if (more.length > MOST_ADDED) status += `; the first ${number(found + MOST_ADDED)} are shown`;
  if (leftOut) status += `; ${number(leftOut)} more were not searched`;
  listing.querySelector("[role=status]").textContent = words.length ? status : "";
}

// On the document, so that a table which arrives later can be searched too.
document.addEventListener("input", ({ target }) => {
  if (target.matches(".listing > .search input")) search(target.closest(".listing"), target);
});
document.documentElement.classList.add("scripted");
