// The page reads in full without this. It filters the wrong items, copies commands and opens folds.
const FIRST = 25;
const BROKEN = 2;
const thousands = (n) => n.toLocaleString("en");
const nOfItems = (n) => `${thousands(n)} ${n === 1 ? "item" : "items"}`;
// Keyboards and datasets differ in their apostrophes, quotes, accents and spaces.
const folded = (text) =>
  text.replace(/[‘’‚‛ʼʹ′`´]/g, "'").replace(/[“”„″]/g, '"').normalize("NFKC").replace(/\s+/g, " ").toLowerCase();
// An item's text, id and --by values, but none of the page's words about it.
const ownWords = (item) =>
  (item.words ??= [...item.querySelectorAll(":scope > [dir], .own")].map((one) => folded(one.textContent)));
// In a fold, Chromium tabs from a tabindex of -1 back to the fold's start, so it is 0 for a while.
const goOnFrom = (element, options) => {
  element.tabIndex = 0;
  element.addEventListener("blur", () => element.removeAttribute("tabindex"), { once: true });
  element.focus(options);
};

for (const errors of document.querySelectorAll(".errors:has(form)")) {
  const [form, status, button] = ["form", "output", "button"].map((one) => errors.querySelector(one));
  const { annotator, reference, given, search, recovered, broken } = form.elements;
  const menus = [annotator, reference, given];
  const items = [...errors.querySelectorAll("li")];
  // An error is [annotator, reference, given, fate], and a count [annotator, reference, given, n].
  const counts = JSON.parse(errors.dataset.counts).flatMap((own, at) => own.map((cell) => [at, ...cell]));
  const fits = (error) => menus.every((menu, at) => !menu.value || +menu.value === error[at]);

  const isWanted = ([, , , fate]) => {
    if (recovered.checked || broken.checked) return [false, recovered.checked, broken.checked][fate];
    // A broken label is no error of its annotator, so the menus leave it out.
    return fate !== BROKEN || menus.every((menu) => !menu.value);
  };

  const filter = (most) => {
    const words = folded(search.value).trim();
    let [nItems, nErrors, nWrong, nBroken] = [0, 0, 0, 0];
    for (const item of items) {
      const own = JSON.parse(item.dataset.errors).filter((one) => fits(one) && isWanted(one));
      const matches = own.length > 0 && (!words || ownWords(item).some((one) => one.includes(words)));
      item.hidden = !matches || ++nItems > most;
      if (!matches) continue;
      const nOwn = own.filter((one) => one[3] !== BROKEN).length;
      nErrors += nOwn;
      nWrong += nOwn > 0;
      nBroken += nOwn < own.length;
    }
    const nAll = counts.filter(fits).reduce((sum, cell) => sum + cell[3], 0);
    const [who, ...labels] = menus.map((menu) => menu.selectedOptions[0].text);
    const isOnlyBroken = broken.checked && !recovered.checked;
    const named = [
      `${isOnlyBroken ? "Broken labels" : "Errors"} of ${who}`,
      reference.value && `reference ${labels[0]}`,
      given.value && `labelled ${labels[1]}`,
      recovered.checked && "recovered",
      words && `containing “${search.value.trim()}”`,
    ];
    // The dataset's count is not known for a search, nor on a page too large to hold the counts.
    const isNarrowed = recovered.checked || broken.checked || words || !counts.length;
    status.textContent = [
      `${named.filter(Boolean).join(", ")}: ${isOnlyBroken ? nOfItems(nBroken) : thousands(nErrors)}`,
      isNarrowed ? " on this page" : ` of ${thousands(nAll)}`,
      !isNarrowed && nErrors < nAll ? " (see errors.csv for more)" : "",
      nWrong < nErrors ? `, on ${nOfItems(nWrong)}.` : ".",
      nBroken && !isOnlyBroken ? ` A correction broke ${nOfItems(nBroken)}.` : "",
      nItems > most ? ` Below are the first ${most} of ${nOfItems(nItems)}.` : "",
    ].join("");
    button.hidden = nItems <= most;
  };

  form.addEventListener("input", () => filter(FIRST));
  form.addEventListener("submit", (event) => event.preventDefault());
  button.addEventListener("click", () => {
    filter(Infinity);
    goOnFrom(items.filter((item) => !item.hidden)[FIRST]);
  });
  errors.addEventListener("click", (event) => {
    const cell = event.target.closest("[data-cell]")?.dataset.cell.split(" ");
    if (!cell) return;
    event.preventDefault();
    form.reset();
    menus.forEach((menu, at) => (menu.value = cell[at]));
    filter(FIRST);
    form.scrollIntoView();
    goOnFrom(status, { preventScroll: true });
  });
  form.hidden = false;
  filter(FIRST);
}

for (const button of document.querySelectorAll(".copyable button")) {
  const command = button.previousElementSibling;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(command.textContent);
    } catch {
      // A notebook's frame, or a page sent over plain HTTP, has no clipboard to write to.
      getSelection().selectAllChildren(command);
      if (!document.execCommand("copy")) return;
    }
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  button.hidden = false;
}

const openTarget = () => {
  let fold = document.getElementById(location.hash.slice(1));
  for (; (fold = fold?.closest("details")); fold = fold.parentElement) fold.open = true;
};
addEventListener("hashchange", openTarget);
openTarget();

let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details:not([open])")];
  for (const fold of opened) fold.open = true;
});
addEventListener("afterprint", () => opened.forEach((fold) => (fold.open = false)));
