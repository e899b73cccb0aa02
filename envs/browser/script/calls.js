// What Python calls. A reply with `problem` means that nothing was done.

const documentId = crypto.getRandomValues(new Uint32Array(2)).join("-");

// Gives `act` the element that a key stands for.
const onElement = (act) => (ofDocument, key, ...rest) => {
  const element = ofDocument === documentId ? stillThere(key) : null;
  return element ? act(element, ...rest) : { problem: "stale" };
};

function describe({ item, depth, text }) {
  if (!item.widget) return { depth, text };
  const { role, name, node } = item;
  const href = typeof node.href === "string" ? node.href.slice(0, 2000) : undefined;
  const facts = { href, submits: submits(node), editable: takesText(node), options: optionsOf(node) };
  return { depth, text, key: keyOf(item), element: { role, name, ...facts } };
}

const calls = {
  look(budget, patient) {
    const busyMs = patient ? busyForMs() : 0;
    if (busyMs > 0) return { busyMs };
    const cut = withinBudget(innerWidth * innerHeight ? flatten(outline(), null, []) : [], budget);
    const { missed } = press;
    press.missed = false;
    const title = clip(squash(document.title), MOST_NAME_CHARS);
    return { ...cut, lines: cut.lines.map(describe), documentId, title, missed };
  },

  lastChange: () => `${documentId} ${lastChange}`,

  aim: onElement((element, toPress) => {
    const point = reachPoint(element);
    press.meantFor = toPress && point ? element : null;
    return point ?? { problem: "covered" };
  }),

  // Readies a field for the keyboard, or fills in one that takes no keys.
  focus: onElement((element, text) => {
    if (element.matches("[type=date], [type=time], [type=month], [type=week], " +
        "[type=datetime-local], [type=color], [type=range]")) {
      const { set } = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value");
      const before = element.value;
      set.call(element, text);
      if (element.value === text.toLowerCase() || element.value === text) {
        announceChange(element);
        return { filled: true };
      }
      set.call(element, before);
      return { problem: "format" };
    }
    element.focus();
    if (element.getRootNode().activeElement !== element) return { problem: "covered" };
    if (isField(element)) element.select();
    else getSelection().selectAllChildren(element);
    return {};
  }),

  select: onElement((element, name) => {
    const option = [...element.options].find((one) => !one.disabled && optionName(one) === name);
    if (!option) return { problem: "stale" };
    option.selected = !(element.multiple && option.selected);
    announceChange(element);
    return {};
  }),

  scroll(direction) {
    const [sign, wanted] = [direction === "up" ? -1 : 1, reach[direction]];
    const marked = unscrolled.at === scrollY ? unscrolled.pixels : 0;
    const distance = wanted && wanted + sign * marked;
    const moved = distance < 0 ? 0 : scrollBy(sign, distance);
    const short = sign > 0 ? distance - moved : -distance;
    Object.assign(unscrolled, { pixels: Math.max(short, 0), at: scrollY });
    return moved > 0 || wanted > 0;
  },
};

// A point in a frame as its parent sees it, or null if something there lies over it.
function lift(frame, x, y) {
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  x += box.left + frame.clientLeft + parseFloat(style.paddingLeft);
  y += box.top + frame.clientTop + parseFloat(style.paddingTop);
  return pathAt(x, y)[0] === frame ? { x, y } : null;
}

// JSON that Python can read: no half of a surrogate pair, and no library's `toJSON`.
function plain(key) {
  const value = this[key];
  return typeof value === "string" ? value.toWellFormed() : value;
}

function call(request) {
  const [name, ...rest] = parse(request);
  return stringify(calls[name](...rest), plain);
}

Object.defineProperty(window, Symbol.for("jevloop"), { value: Object.freeze({ call, lift }) });
