// The first click of a double click can put another button under the pointer. Nobody has read that
// button, so the second click must not press it. Stop is always pressed.

let first = {};

addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    const label = button?.textContent;
    if (event.detail === 1) first = { button, label };
    if (event.detail < 2 || !button || button.id === "stop") return;
    if (button === first.button && label === first.label) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
