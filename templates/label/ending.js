// The versions of the files that the screen is about, and whether the person chose to stop there.
const end = { version: null, stoppedAt: null };

const button = (text, act, className = "") => onPress(make("button", { className }, text), act);
const line = (...parts) => make("p", {}, ...parts);
const quiet = (text) => text && make("p", { className: "quiet" }, text);
const actions = (...buttons) => buttons.some(Boolean) && make("div", { className: "actions" }, ...buttons);

function showEnding(tone, eyebrow, title, parts, below = []) {
  const heading = make("h1", { tabIndex: -1 }, title);
  const panel = make("div", { className: `panel ${tone}` }, quiet(eyebrow), heading, ...parts);
  byId("ending").replaceChildren(panel, ...below.filter(Boolean));
  if (place.key === null) heading.focus({ preventScroll: true });
}

// A large dataset takes a while, and the page must not look stuck.
function waiting() {
  const bar = make("progress", { ariaLabel: "Working", hidden: true }), clock = make("p", { className: "quiet" });
  const start = Date.now(), timer = setInterval(() => {
    if (!bar.isConnected) return clearInterval(timer);
    bar.hidden = false;
    clock.textContent = `Working through the dataset: ${Math.round((Date.now() - start) / 1000)} s so far.`;
  }, 1000);
  return [bar, clock];
}

async function reachEnd() {
  if (unsaved().length) {
    end.version = null;
    return showEnding("", "", "Saving your answers…", []);
  }
  if (end.version === sheet.version + sheet.beside) return;
  const version = (end.version = sheet.version + sheet.beside);
  showEnding("", tally(), "Checking…", [line("Your answers are saved."), ...waiting()]);
  try {
    const screen = await post("ending", { stop: end.stoppedAt === sheet.version });
    if (end.version === version) SCREENS[screen.kind](screen);
  } catch (error) {
    if (end.version === version) showFailure("The check could not be made", error, askAgain);
  }
}

function askAgain() {
  end.version = null;
  sync();
}

function showFailure(title, error, act) {
  const parts = [line(error.message), line(`Your answers are saved in ${settings.sheet}.`)];
  showEnding("", tally(), title, [...parts, actions(button("Try again", act, "primary"))], [waysBack()]);
}

async function anotherRound() {
  showEnding("", tally(), "Drawing the next items…", waiting());
  try {
    await post("round", { n_items: sheet.items.length });
    askAgain();
  } catch (error) {
    showFailure("No more items could be drawn", error, anotherRound);
  }
}

const skipped = () => sheet.items.filter((item) => !isLabelled(item, item.now));

function tally() {
  const nSkipped = skipped().length, nDone = sheet.items.length - nSkipped;
  const done = { sample: "labelled", again: "labelled", settle: "settled", review: "reviewed" }[settings.mode];
  if (!sheet.items.length) return "People differ on no item";
  return `${count(nDone, "item")} ${done}${nSkipped ? `, ${number(nSkipped)} skipped` : ""}`;
}

function returnToSkipped(className) {
  const revisit = () => {
    skipped().forEach((item) => revisiting.add(item.key));
    moveOn();
  };
  return skipped().length && button(`Return to ${count(skipped().length, "skipped item")}`, revisit, className);
}

const link = (text, href, className) => make("a", { className: `button ${className}`, href }, text);

function waysBack(hasReturn = false) {
  const isSettling = settings.mode === "settle" && sheet.items.length, own = location.search.replace("&settle", "");
  const review = () => goTo(sheet.items[0]);
  return actions(
    sheet.items.length && button("← Back", goBack, "plain"),
    !hasReturn && returnToSkipped("plain"),
    isSettling && button("See or correct the settled labels", review, "plain"),
    own !== location.search && link("Back to your own items", own, "plain"));
}

// People who differ hear so on every screen, ahead of whatever else they could do.
function settling({ nDiffer }) {
  if (!nDiffer || settings.mode === "settle") return [];
  return [
    line(`People differ on ${count(nDiffer, "item")}. Settle that first, together if you can.`),
    actions(link(`Settle ${count(nDiffer, "item")}`, `${location.search}&settle`, "primary")),
  ];
}

function commandElement([purpose, command]) {
  // A line breaks between words only, never at a flag's hyphens.
  const words = command.split(" ").flatMap((word, at) => [at && " ", make("span", {}, word)]);
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  });
  return make("div", {}, line(purpose), make("div", { className: "command" }, make("code", {}, ...words), copy));
}

const SCREENS = {
  labelling: askAgain,

  waiting: (screen) => showEnding("", tally(), "Your part is done", [
    ...settling(screen),
    line("The verdict comes once ", make("bdi", {}, screen.for), ` has labelled ${count(screen.nOpen, "more item")}.`),
    actions(button("Check again", askAgain)),
  ], [waysBack()]),

  open(screen) {
    const stop = () => {
      end.stoppedAt = sheet.version;
      askAgain();
    };
    const later = screen.nNeeded > screen.nRound && ` The next round has ${number(screen.nRound)}${settings.untilPass ? "" : ", and may be enough"}.`;
    const need = `about ${count(screen.nNeeded, "more label")}`, canReturn = settings.untilPass && skipped().length;
    if (settings.untilPass) byId("progress").max = sheet.items.length + screen.nNeeded;
    showEnding("", tally(), !sheet.isFirst ? "Your part is done" : settings.untilPass ? "No pass yet" : "No verdict yet", [
      ...settling(screen),
      screen.news && line(`${screen.news} Stop here for the command that judges it.`),
      screen.hasUncovered && line("Some rows are unlike those that were checked, or were added since. The next round starts with them."),
      line(settings.untilPass ? `A pass should take ${need}.` : `These labels leave it open. A verdict needs ${need}.`, sheet.isFirst && later),
      screen.advice && line(screen.advice),
      canReturn && line("A pass must count each skipped item as an error, so your best answer saves labels."),
      !sheet.isFirst && line("Another round is for ", make("bdi", {}, screen.for), " to start."),
      actions(
        sheet.isFirst && button(`Label another round of ${number(screen.nRound)}`, anotherRound, screen.nDiffer ? "" : "primary"),
        canReturn && returnToSkipped(""),
        button("Stop here", stop)),
    ], [waysBack(canReturn)]);
  },

  verdict(screen) {
    const [tone, words] = screen.verdict, isReview = settings.mode === "review", isSeveral = screen.tasks.length > 1;
    const verdicts = screen.tasks.map(([name, own, said, subject]) =>
      make("li", { className: own }, make("bdi", {}, name), ", by ", make("bdi", {}, subject), `: ${said}`));
    const subjects = new Set(screen.tasks.map((task) => task[3]));
    const subject = subjects.size === 1 ? [...subjects][0] : "the models";
    const first = settling(screen), wayOut = screen.skipsMatter && returnToSkipped(first.length ? "" : "primary");
    const isRoundFirst = screen.hasUncovered && sheet.isFirst && !first.length && !wayOut;
    const findings = screen.findings.map(([task, text]) => make("li", {}, isSeveral && make("b", {}, make("bdi", {}, task), ": "), text));
    const report = screen.report && make(
      "a", { className: `button ${first.length || wayOut || isRoundFirst ? "" : "primary"}`, href: `report${location.search}`, target: "_blank" }, "Open the report");
    const more = sheet.isFirst && screen.nRound && button(`Label another round of ${number(screen.nRound)}`, anotherRound, isRoundFirst ? "primary" : "");
    const about = isReview ? [line("The export takes your labels in place of the model's. They change no figure of the model's.")] : [
      line(MEANINGS[tone](subject)),
      ...screen.promises.map((text) => line(text)),
      screen.news && line(screen.news),
      isSeveral && make("ul", { className: "verdicts" }, ...verdicts),
      findings.length && make("ul", {}, ...findings),
      screen.beside.length && line(`This leaves out ${screen.beside.join(", ")}. The commands below name every sheet.`),
      ...first,
    ];
    showEnding(isReview ? "" : tone, isReview ? tally() : `${tally()} · Verdict`, isReview ? "The review is done" : words, [
      ...about,
      screen.nRound && line(`${settings.untilPass ? "A pass" : "A firm verdict"}${isSeveral ? " on every task" : ""} would take about ${count(screen.nNeeded, "more label")}.`),
      screen.remark && line(screen.remark),
      actions(wayOut, isRoundFirst && more, report || button("Try again", askAgain), !isRoundFirst && more),
      quiet(screen.report && `It is saved as ${screen.report}. You can stop the command now, with Ctrl+C.`),
    ], [screen.commands.length && make("h2", {}, "What next"), ...screen.commands.map(commandElement), waysBack(wayOut)]);
  },
};

const MEANINGS = {
  fail: (subject) => `Do not train on the labels of ${subject} yet.`,
  warn: (subject) => `The labels of ${subject} have faults that you should know of before you train on them.`,
  unverified: (subject) => `Your labels can neither clear those of ${subject} nor fault them.`,
  pass: (subject) => `You can train on the labels of ${subject}.`,
};
