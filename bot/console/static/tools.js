// The agent editor: numbers beside its lines, and a jump to the line of a problem.
{
  const editor = document.getElementById("agent-text");
  if (editor) {
    Sayso.numberLines(editor);
    editor.form.addEventListener("click", ({ target }) => {
      if (!target.dataset.line) return;
      const lines = editor.value.split("\n").slice(0, target.dataset.line);
      const end = lines.join("\n").length;
      editor.focus();
      editor.setSelectionRange(end - lines.at(-1).length, end);
      editor.scrollTop = editor.nextElementSibling.children[Math.max(lines.length - 3, 0)].offsetTop;
    });
    // A refusal is about the text as it was sent.
    editor.addEventListener("input", () => {
      editor.removeAttribute("aria-invalid");
      document.getElementById("agent-text-about").replaceChildren();
    });
    // Enter in the builder would otherwise press Save.
    document.getElementById("builder").addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.tagName === "INPUT") event.preventDefault();
    });
  }
}
