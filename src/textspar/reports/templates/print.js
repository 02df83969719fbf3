// Paper cannot be clicked, so whatever is closed opens for printing.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  closed.forEach(each => each.open = true);
  addEventListener("afterprint", () => closed.forEach(each => each.open = false), { once: true });
});
