// Chat: sending without leaving the page, files, the list of commands, and following the answer.
if (document.getElementById("chat")) {
  const page = document.documentElement;
  const toEnd = () => scrollTo(0, page.scrollHeight);
  const isAtEnd = () => page.scrollHeight - scrollY - innerHeight < 60;
  // It follows what is added, until the reader scrolls up.
  let follows = scrollY === 0 || isAtEnd();
  let lastTop = scrollY;
  addEventListener("scroll", () => {
    follows = isAtEnd() || (follows && scrollY >= lastTop);
    lastTop = scrollY;
  });
  new ResizeObserver(() => follows && toEnd()).observe(document.getElementById("chat"));

  const form = document.getElementById("say");
  if (form) {
    const [box, send, attach, choose, attached, commands, notSent] = [
      "say-text", "send", "attach", "choose", "attached", "commands", "not-sent",
    ].map((id) => document.getElementById(id));
    const hasKeyboard = matchMedia("(hover: hover)").matches;
    let files = [];

    const refuse = (why) => {
      notSent.textContent = why;
      notSent.hidden = !why;
    };

    const offered = () => [...commands.children].filter((one) => !one.hidden);

    // A button on a card loads the page anew, so the tab keeps what is typed.
    const typed = (text = box.value) => {
      if (text !== box.value) box.value = text;
      sessionStorage.draft = text;
      const start = /^\/\w*$/.test(text) && text.toLowerCase();
      for (const one of commands.children) one.hidden = !start || !one.value.startsWith(start);
      commands.hidden = !offered().length;
    };

    const complete = (button) => {
      typed(`${button.value} `);
      box.focus();
    };

    const showFiles = () => {
      attached.replaceChildren(...files.map((file) => {
        const button = document.createElement("button");
        Object.assign(button, { type: "button", textContent: `${file.name} ✕` });
        button.setAttribute("aria-label", `Remove ${file.name}`);
        button.onclick = () => {
          files = files.filter((other) => other !== file);
          showFiles();
          box.focus();
        };
        return button;
      }));
    };

    const add = (chosen) => {
      const { files: most, mb } = choose.dataset;
      const problems = [];
      for (const file of chosen) {
        if (file.size > mb * 2 ** 20) problems.push(`${file.name} is larger than ${mb} MB.`);
        else if (files.length >= most) problems.push(`${file.name} is left out: a message can have at most ${most} files.`);
        else files.push(file);
      }
      refuse(problems.join("\n"));
      showFiles();
      box.focus();
    };

    const deliver = async (text, sending) => {
      const body = new FormData();
      body.append("key", form.elements.key.value);
      body.append("text", text);
      for (const file of sending) body.append("file", file, encodeURIComponent(file.name.toWellFormed?.() ?? file.name));
      try {
        const response = await Sayso.post("/chat", body);
        if (response.status === 204) return "";
        if (response.status === 401) return "You are signed out. Sign in in another tab.";
        const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
        return (isOurs && (await response.text())) || `The server answered with status ${response.status}.`;
      } catch (error) {
        if (!(error instanceof TypeError)) throw error; // That is how `fetch` says it is offline.
        return `Sayso does not answer${sending.length ? ", or a file cannot be read" : ""}. Try again.`;
      }
    };

    form.onsubmit = async (event) => {
      event.preventDefault();
      event.stopPropagation();
      const [text, sending] = [box.value, [...files]];
      if (send.disabled || !(text.trim() || sending.length)) return;
      send.disabled = true;
      if (sending.length) send.textContent = "Sending…";
      const why = await deliver(text, sending).finally(() => {
        Object.assign(send, { disabled: false, textContent: "Send" });
      });
      refuse(why && `Not sent. ${why}`);
      if (why) return;
      form.elements.key.value = crypto.getRandomValues(new Uint32Array(4)).join("");
      if (box.value.startsWith(text)) typed(box.value.slice(text.length)); // More may be typed by now.
      files = files.filter((file) => !sending.includes(file));
      showFiles();
      document.getElementById("outcome")?.remove();
      follows = true;
      toEnd();
      Sayso.refresh();
    };

    box.oninput = () => typed();
    box.onkeydown = (event) => {
      if (event.isComposing || event.keyCode === 229 || event.shiftKey) return;
      const first = offered()[0];
      // A phone's keyboard has no other way to start a new line.
      if (event.key === "Enter" && (hasKeyboard || event.ctrlKey || event.metaKey)) form.requestSubmit();
      else if (event.key === "Tab" && first && !commands.hidden) complete(first);
      else if (event.key === "ArrowDown" && !commands.hidden) first.focus();
      else if (event.key === "Escape") commands.hidden = true;
      else return;
      event.preventDefault();
    };
    commands.onclick = ({ target }) => target.closest("button") && complete(target.closest("button"));
    commands.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1, Escape: Infinity }[event.key];
      if (!step) return;
      event.preventDefault();
      (offered()[offered().indexOf(event.target) + step] ?? box).focus();
    };

    attach.hidden = false;
    attach.onclick = () => choose.click();
    choose.onchange = () => {
      add([...choose.files]);
      choose.value = "";
    };
    // Text that is copied from a document often comes with a picture of itself.
    box.onpaste = (event) => {
      const { files: pasted, types } = event.clipboardData;
      if (!pasted.length || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      add(pasted);
    };
    for (const name of ["dragover", "dragleave", "drop"]) {
      addEventListener(name, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        form.classList.toggle("dropping", name === "dragover");
        if (name === "drop") add(event.dataTransfer.files);
      });
    }
    addEventListener("beforeunload", (event) => files.length && event.preventDefault());

    typed(box.value || (sessionStorage.draft ?? ""));
    if (hasKeyboard && !document.querySelector("#dialog, #outcome")) box.focus({ preventScroll: true });
  }
}
