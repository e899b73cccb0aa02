// One element's role, name and state.

const words = (text) => new Set(text.split(" "));

const WIDGETS = words(
  "link button textbox searchbox combobox checkbox radio switch slider spinbutton " +
    "option tab treeitem menuitem menuitemcheckbox menuitemradio",
);
const GROUPS = words(
  "heading navigation main form search dialog alertdialog alert status " +
    "menu menubar tablist listbox tree radiogroup table grid row",
);
const TAG_ROLES = {
  button: "button", summary: "button", select: "combobox", textarea: "textbox",
  nav: "navigation", main: "main", form: "form", dialog: "dialog", table: "table", tr: "row",
  h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading",
};
const INPUT_ROLES = {
  button: "button", submit: "button", reset: "button", image: "button", file: "button",
  checkbox: "checkbox", radio: "radio", range: "slider", number: "spinbutton", search: "searchbox",
};
const CONTROLS = "a[href], button, input, select, textarea";
const SENDS = "[data-method]:not([data-method=get i]), [data-confirm], [hx-post], [hx-delete]";
const MOST_NAME_CHARS = 200;
const MOST_OPTIONS_SHOWN = 25;

// Many pages make a bare <span> or <div> clickable. Only its listener gives it away.
const listening = new WeakSet();
const { addEventListener: addListener } = EventTarget.prototype;
EventTarget.prototype.addEventListener = function addEventListener(type, ...rest) {
  if (this && (type === "click" || type === "mousedown")) listening.add(this);
  return addListener.call(this ?? window, type, ...rest);
};

const squash = (text) => (text ?? "").replace(/[\s\u200b\ue000-\uf8ff]+/g, " ").trim();
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const isField = (element) => element.matches("input, select, textarea");
const isEditor = (element) => element.isContentEditable && !element.parentNode.isContentEditable;
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

function hasArea(element) {
  const box = element.getBoundingClientRect();
  return box.width > 1 && box.height > 1 && box.right + scrollX > 0;
}

// A styled checkbox is often a label in front of an input that cannot be seen.
function standsInFor(element) {
  const control = element.localName === "label" ? element.control : null;
  const isTick = control?.type === "checkbox" || control?.type === "radio";
  return isTick && !(isShown(control) && hasArea(control)) ? control : null;
}

function roleOf(element, style, parentStyle) {
  const tag = element.localName;
  const given = element.getAttribute("role");
  if (WIDGETS.has(given)) return given;
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (tag === "a" && element.hasAttribute("href")) return "link";
  if (tag === "label" && element.control) return standsInFor(element)?.type;
  if (isEditor(element)) return "textbox";
  if (declaresPopup(element) && tag !== "select") return "button";
  if (GROUPS.has(given)) return given;
  const role = TAG_ROLES[tag];
  return !WIDGETS.has(role) && isClickable(element, style, parentStyle) ? "clickable" : role;
}

function isClickable(element, style, parentStyle) {
  if (element === document.body || element === document.documentElement) return false;
  if (style.cursor === "pointer" && parentStyle.cursor !== "pointer") return true;
  if (element.localName === "li" && hidesMenu(element.lastElementChild)) return true;
  if (!listening.has(element) && !element.onclick) return false;
  // A large element with a listener only listens on behalf of what it holds.
  return !element.querySelector(CONTROLS) && element.textContent.length <= 2 * MOST_NAME_CHARS;
}

function declaresPopup(element) {
  return (element.getAttribute("aria-haspopup") ?? "false") !== "false";
}

function hidesMenu(element) {
  const isMenu = element?.matches("ul, [role=menu], [class*=menu], [class*=dropdown]");
  return Boolean(isMenu && !isShown(element) && element.querySelector("a"));
}

function opensPopup(element) {
  const { nextElementSibling: beside, lastElementChild: within } = element;
  return declaresPopup(element) || hidesMenu(beside) || hidesMenu(within);
}

// The name that the author gave, as opposed to the text that the element holds.
function labelOf(element) {
  const root = element.getRootNode();
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const label =
    squash(ids.map((id) => root.getElementById(id)?.textContent).join(" ")) ||
    squash(element.getAttribute("aria-label"));
  if (label || !isField(element)) return label;
  if (element.matches("[type=submit], [type=button], [type=reset], [type=image]")) {
    return squash(element.value || element.alt || element.type);
  }
  return squash([...(element.labels ?? [])].map(ownText).join(" ") || element.placeholder);
}

function ownText(label) {
  const around = [...label.childNodes].filter((node) => !node.matches?.("select, textarea"));
  return around.map((node) => node.textContent).join("");
}

// For an icon or a bare field: whatever its markup says about it.
function hintOf(element) {
  const icon = element.querySelector("img, svg, i");
  const sources = [
    [element, "title"], [element, "data-tooltip-content"], [element, "name"],
    [icon, "aria-label"], [icon, "class"], [element, "id"], [element, "class"],
  ];
  const hints = sources.map(([source, attribute]) => squash(source?.getAttribute(attribute)));
  return clip(hints.find(Boolean) ?? "", 60);
}

function takesText(element) {
  if (element.localName === "textarea" || isEditor(element)) return !element.readOnly;
  const role = INPUT_ROLES[element.type];
  const isText = role !== "button" && role !== "checkbox" && role !== "radio";
  return element.localName === "input" && isText && !element.readOnly;
}

function submits(element) {
  const isSubmit = element.type === "submit" || element.type === "image";
  return Boolean(isSubmit && element.form) || element.matches(SENDS);
}

function optionsOf(element) {
  if (element.localName !== "select") return undefined;
  return [...element.options].filter((option) => !option.disabled).map(optionName);
}

const optionName = (option) => clip(squash(option.label), MOST_NAME_CHARS);

function valueOf(element) {
  if (element.localName === "select") return [...element.selectedOptions].map(optionName).join(", ");
  if (element.type === "password") return "•".repeat(element.value.length);
  if (isEditor(element)) return element.innerText.trim();
  const holdsText = isField(element) && (takesText(element) || element.readOnly);
  return holdsText ? element.value : (element.getAttribute("aria-valuenow") ?? "");
}

function statesOf(element) {
  const aria = (name) => element.getAttribute(`aria-${name}`);
  const value = valueOf(element);
  const options = optionsOf(element);
  const unlisted = options?.length - MOST_OPTIONS_SHOWN;
  const isOpen = element.localName === "summary" ? `${element.parentNode.open}` : aria("expanded");
  return [
    element.matches("input:is([type=date], [type=time], [type=password])") && element.type,
    value && `value=${stringify(clip(value, 5 * MOST_NAME_CHARS))}`,
    options && `options=${stringify(options.slice(0, MOST_OPTIONS_SHOWN).join(" | "))}`,
    unlisted > 0 && `(and ${unlisted} more)`,
    ((standsInFor(element) ?? element).checked === true || aria("checked") === "true") && "checked",
    (aria("selected") === "true" || aria("pressed") === "true") && "selected",
    isOpen === "true" && "expanded",
    isOpen === "false" && "collapsed",
    opensPopup(element) && "popup",
    element.host && element.host !== location.host && "external",
  ].filter(Boolean);
}
