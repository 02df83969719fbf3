// Buttons that copy a text exactly, with its invisible characters.
function copyButton(source, what) {
  const button = Object.assign(document.createElement("button"), { className: "copy", textContent: "Copy" });
  button.setAttribute("aria-label", `Copy ${what}`);
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {  // a notebook's frame, for one, may not write to the clipboard
      getSelection().selectAllChildren(source);
      button.textContent = "Selected: press Ctrl+C or ⌘C";
    }
  };
  button.onblur = () => button.textContent = "Copy";
  return button;
}

for (const box of document.querySelectorAll(".command")) {
  box.append(copyButton(box.firstChild, box.dataset.what ?? "the command"));
}
