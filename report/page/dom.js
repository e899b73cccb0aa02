// Building elements. Strings only ever become text nodes, so no text can turn into markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const replace = (element, ...children) => {
  element.replaceChildren();
  fill(element, {}, children);
};

const whole = (number) => number.toLocaleString("en-US");
const brief = (number) => number.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const percent = (share) => `${Math.round(share * 100)}%`;
const meter = (share) => html("div", { class: "meter" }, html("i", { style: `--share:${share * 100}%` }));

// Whether `text` holds every word of a search.
function matcher(search) {
  const words = search.toLowerCase().split(/[\s/]+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

// Shows a list a page at a time, so that the document stays small however long the list is.
// The page number lives in the pager's hidden input, like any other control's state.
function paginate(pager, items, size, draw) {
  const number = pager.querySelector("input");
  const [back, forward] = pager.querySelectorAll("button");
  const last = Math.max(Math.ceil(items.length / size) - 1, 0);
  const turnTo = (page) => {
    const first = page * size;
    const shown = items.slice(first, first + size);
    number.value = page;
    back.disabled = page === 0;
    forward.disabled = page === last;
    back.onclick = () => turnTo(page - 1);
    forward.onclick = () => turnTo(page + 1);
    pager.querySelector("output").textContent = items.length
      ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(items.length)}`
      : "Nothing matches";
    draw(shown);
  };
  turnTo(Math.min(Number(number.value), last));
}

// Draws now, and again from the first page whenever one of `controls` changes.
function filtered(pager, controls, draw) {
  for (const control of controls) {
    control.oninput = () => {
      pager.querySelector("input").value = 0;
      draw();
    };
  }
  draw();
}
