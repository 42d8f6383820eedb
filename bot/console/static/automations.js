// Number the lines of YAML, since errors name them, and clear an error once it is checked again.
for (const editor of document.querySelectorAll("#workflow-yaml, #job-more")) {
  const frame = Object.assign(document.createElement("div"), { className: "numbered" });
  const numbers = Object.assign(document.createElement("pre"), { ariaHidden: "true" });
  const hadFocus = document.activeElement === editor;
  editor.replaceWith(frame);
  frame.append(editor, numbers);
  if (hadFocus) editor.focus();
  editor.oninput = editor.onscroll = () => {
    numbers.textContent = editor.value.split("\n").map((_, at) => at + 1).join("\n");
    numbers.scrollTop = editor.scrollTop;
  };
  editor.oninput();
}

for (const field of document.querySelectorAll("#workflow-yaml, #job-when, #job-timezone")) {
  field.form.addEventListener("sayso:checked", () => {
    field.removeAttribute("aria-invalid");
    field.closest(".field").querySelector(".error")?.remove();
  });
}
