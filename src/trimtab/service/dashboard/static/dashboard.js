// Keep a page current: fetch it again, and renew those [data-live] parts that have changed.
// Every page also works without this, by being reloaded.

const TIMEOUT = 60_000;
const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
const pause = (page) => 1000 * Number(page.querySelector("meta[name=live]")?.content ?? 0);
const news = () => [...document.querySelectorAll("[data-announce]")].map((e) => e.textContent.trim());
const served = new Map(liveParts(document).map((part) => [part.id, part.innerHTML]));

const announcer = Object.assign(document.createElement("p"), { className: "announcer" });
announcer.setAttribute("aria-live", "polite");
document.body.append(announcer);

// Focus, scrolling and whatever was typed outlast the change.
function renew(part, fresh) {
  const all = (selector) => [...part.querySelectorAll(selector)];
  const FIELDS = "input:not([type=hidden]), select";
  const FOCUSABLE = "a, button, input, select, summary, [tabindex]";
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const position = all(FOCUSABLE).indexOf(focused);
  const typed = all(FIELDS).map((field) => [field.name, field.value]);
  const scrolls = all(".scroll").map((box) => [box.scrollLeft, box.scrollTop]);
  part.replaceChildren(...fresh.childNodes);
  all(FIELDS).forEach((field, at) => {
    const [name, value] = typed[at] ?? [];
    if (name !== field.name || value === field.value) return;
    field.value = value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  });
  all(".scroll").forEach((box, at) => box.scrollTo(...(scrolls[at] ?? [0, 0])));
  if (!focused) return;
  // A button that has gone must not hand its focus to another.
  const heir = focused.id ? document.getElementById(focused.id) : all(FOCUSABLE)[position];
  heir?.focus({ preventScroll: true });
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT) });
  if (reply.status >= 500) throw new Error(reply.statusText);
  if (reply.redirected || !reply.ok) return location.reload(); // Logged out, or it was deleted.
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const before = news();
  for (const fresh of liveParts(page)) {
    const part = document.getElementById(fresh.id);
    if (!part || served.get(fresh.id) === fresh.innerHTML) continue;
    served.set(fresh.id, fresh.innerHTML);
    renew(part, fresh);
  }
  announcer.textContent = news().filter((text) => !before.includes(text)).join(" ") || announcer.textContent;
  return pause(page);
}

for (let wait = pause(document); wait; ) {
  await new Promise((resolve) => setTimeout(resolve, wait));
  if (document.hidden) continue;
  try {
    wait = await refresh();
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
}
