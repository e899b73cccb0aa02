// Reads and works a page of the original WebShop, or of ours. browsing.py calls one member.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const text = (element) => element?.textContent.trim() ?? "";
  const first = (selector, within = document) => text(within.querySelector(selector));
  const radios = () => all("input[type=radio][data-url]");

  return {
    read() {
      const instruction = first("#instruction-text");
      if (!instruction) return null;
      const price = all("h2 + h4").map(text).find((line) => line.startsWith("Price: "));
      return {
        instruction,
        buttons: all("button").map(text),
        heading: first(price ? "h2" : "h3"),
        listings: all(".searched-product").map((listing) =>
          [".product-link", ".product-title", ".product-price"].map((part) => first(part, listing)),
        ),
        price: price?.slice("Price: ".length) ?? "",
        choices: radios().map((radio) => [radio.name, radio.value]),
        paragraphs: all(".product-info, .attribute").map(text),
      };
    },

    reward: () => first("#reward pre"),

    search(words) {
      const box = document.querySelector("#search_input");
      box.value = words;
      box.form.submit();
    },

    press(selector, label) {
      all(selector).find((element) => text(element) === label).click();
    },

    // The original's radios do this with jQuery from a CDN, so offline a click would do nothing.
    choose(name, value) {
      const radio = radios().find((radio) => radio.name === name && radio.value === value);
      location.href = radio.dataset.url;
    },
  };
})();
