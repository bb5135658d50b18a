// On a layout without Latin letters, or whose digits need Shift, the key's place counts.
function keyOf(event) {
  if (/^[a-z0-9]$/i.test(event.key) || event.key.length > 1) return event.key.toLowerCase();
  return /^(?:Digit|Key)(.)$/.exec(event.code)?.[1].toLowerCase() ?? event.key;
}

function actionInNote(key) {
  if (key !== "enter" && key !== "escape") return null;
  return () => {
    if (key === "escape") note.value = note.dataset.before;
    note.blur();
    note.hidden = true;
    showItem(currentItem());
  };
}

function actionInSearch(key) {
  const step = { arrowdown: 1, arrowup: -1 }[key];
  if (key === "enter") return () => document.querySelector(".first-match")?.click();
  return step && (() => {
    place.match += step;
    showQuestions(currentItem(), false);
  });
}

function actionOf(event) {
  const key = keyOf(event), isTyping = event.target === search;
  if (event.target === note) return actionInNote(key);
  if (event.target === newClass) return { enter: addClass, escape: closeNewClass }[key];
  if (place.key === null) return ["arrowleft", "backspace", "b"].includes(key) && goBack;
  const tools = { n: openNote, a: !byId("add-class").hidden && openNewClass, u: !byId("unlabellable").hidden && markUnlabellable };
  // On a Mac, Alt turns these letters into accents.
  if (event.altKey) return tools[key === "dead" ? event.code.slice(3).toLowerCase() : key];
  if (isTyping && search.value) return actionInSearch(key);
  if (isTyping && event.key.length === 1 && !/[0-9]/.test(event.key)) return null;
  if (/^[0-9]$/.test(key)) {
    const button = document.querySelector(`[aria-keyshortcuts="${key}"]`);
    return button && (() => button.click());
  }
  if (key === "enter") return !event.target.closest("button, summary") && isSet(currentItem()) && confirmSet;
  if (isTyping) return { arrowleft: goBack, arrowright: skip, escape: () => search.blur() }[key];
  if (key === "/") return !search.hidden && (() => search.focus());
  return { arrowleft: goBack, backspace: goBack, b: goBack, arrowright: skip, s: skip, ...tools }[key];
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.isComposing || !event.key) return;
  const action = !(event.altKey && place.key === null) && actionOf(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down would answer items unseen.
  if (!sheet.trouble && (!event.repeat || action === goBack)) action();
});
