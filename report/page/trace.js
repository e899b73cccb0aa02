// The trace viewer: two arms of one problem, side by side. It lays out report/story.py's stories.

const NAMES = { frontier: "frontier", jev: "Jev", chance: "chance" };

class Arm {
  // `load` takes an arm ({level, episode}) and gives its tries, or a sentence on why there are none.
  constructor(element, load) {
    this.load = load;
    [this.levels, this.tries] = element.querySelectorAll("select");
    [this.head, this.turns, this.end] = [".outcome", ".turns", ".end"].map((part) => element.querySelector(part));
    this.levels.oninput = () => this.open();
    this.tries.oninput = () => this.draw();
  }

  get arm() {
    return this.arms?.[this.levels.selectedIndex];
  }

  show(arms, level) {
    this.arms = arms;
    replace(this.levels, arms.map((arm) => html("option", { selected: arm.level === level }, arm.level)));
    return this.open();
  }

  async open() {
    replace(this.tries);
    await this.reload();
    this.turns.scrollTop = 0;
  }

  // Reads the arm again, keeping the reader's place, or the end if that is where they were.
  async reload() {
    const arm = this.arm;
    const loaded = await this.load(arm);
    if (arm !== this.arm) return;
    const { scrollTop, scrollHeight, clientHeight } = this.turns;
    this.absence = typeof loaded === "string" ? loaded : null;
    this.stories = this.absence ? [] : loaded;
    if (this.tries.length !== this.stories.length) {
      replace(this.tries, this.stories.map(({ number }) => html("option", { selected: true }, `try ${number}`)));
    }
    this.draw();
    this.turns.scrollTop = scrollTop + clientHeight >= scrollHeight - 4 ? this.turns.scrollHeight : scrollTop;
  }

  draw() {
    const story = this.stories[this.tries.selectedIndex]?.story;
    this.tries.hidden = this.stories.length < 2;
    this.end.hidden = !story;
    replace(this.head, story && [html("span", { class: `tag ${story.outcome}` }, story.outcome), html("small", {}, story.totals)]);
    replace(this.turns, story ? storyTurns(story) : html("p", { class: "muted" }, this.absence));
    replace(this.end, story && [html("p", {}, story.ending), Object.entries(story.facts).map(([name, text]) => fact(name, text))]);
  }
}

class Viewer {
  constructor(load) {
    this.sides = [...document.querySelectorAll("#traces .arm")].map((element) => new Arm(element, load));
  }

  // Shows `level` beside the baseline, or the baseline beside the last other arm.
  open({ title, labels, arms, baseline }, level) {
    const others = arms.map((arm) => arm.level).filter((other) => other !== level);
    const pair = others.includes(baseline) ? [baseline, level] : [level, others.at(-1)];
    byId("traces").hidden = false;
    byId("trace-title").textContent = title;
    byId("trace-labels").textContent = labels.join(" ");
    this.sides[1].turns.parentElement.hidden = !others.length;
    return Promise.all(this.sides.map((side, index) => side.show(arms, pair[index])));
  }

  async visit(problem, level) {
    await this.open(problem, level);
    byId("traces").scrollIntoView();
  }
}

const fact = (name, text) => html("p", { class: "fact" }, html("b", {}, `${name} `), text);
const output = (text) => text && html("pre", { tabindex: 0 }, text);
const aside = (text) => html("pre", { class: "muted" }, text);

function storyTurns(story) {
  return [
    story.instruction && fact("Task", story.instruction),
    output(story.observation),
    story.asides.map(aside),
    story.turns.map(storyTurn),
  ];
}

function storyTurn(turn, index) {
  return html(
    "div",
    { class: "turn" },
    html("p", {}, html("b", { class: "frontier" }, `Call ${index + 1} `), turn.summary, " ", html("small", {}, turn.usage)),
    output(turn.reply),
    turn.moves.map(storyMove),
    turn.hand_back && html("p", { class: "warn" }, turn.hand_back),
    turn.asides.map(aside),
  );
}

function storyMove(move) {
  return html(
    "div",
    { class: `move by-${move.by}` },
    html("p", { class: "row" }, move.subgoal, html("small", { class: "push" }, move.ruling)),
    move.options.map(storyOption),
    move.by &&
      html(
        "p",
        { class: "row" },
        html("span", { class: `tag ${move.by}` }, `${NAMES[move.by]} ran`),
        html("code", { class: "action" }, move.action),
        move.effect && html("span", { class: "tag bad" }, move.effect),
      ),
    output(move.observation),
  );
}

function storyOption(option) {
  const known = option.probability != null;
  return html(
    "div",
    { class: option.offered ? "option" : "option withheld" },
    known && [meter(option.probability), html("span", { class: "odds" }, percent(option.probability))],
    html("span", { class: "offer" }, html("code", {}, option.action), " ", html("small", {}, option.expect)),
    html(
      "span",
      {},
      !option.offered && html("span", { class: "tag muted" }, "not offered"),
      option.pick && html("span", { class: "tag jev" }, "Jev's pick"),
      option.choice && html("span", { class: "tag frontier" }, "frontier's choice"),
    ),
  );
}
