function drawTerms(terms) {
  fill("limits", terms.limits);
  fill("who", "Choose or drop submission files", terms.user && [", to enter as ", isolated(terms.user)]);
  if (terms.barred) complain(terms.barred[0].toUpperCase() + terms.barred.slice(1));
  part("files").disabled = Boolean(terms.barred);
}

async function send(file, terms) {
  const outcome = make("li", { className: "card" }, isolated(file.name), " is being scored…");
  const settle = (kind, text, ...more) => {
    outcome.classList.add(kind);
    outcome.replaceChildren(make("b", {}, isolated(file.name), text), ...present(more));
  };
  part("outcomes").prepend(outcome);
  try {
    const { barred, file_bytes, json_bytes } = await terms;
    const limit = (await file.slice(0, 2).text()) === "PK" ? file_bytes : json_bytes;
    if (barred) throw new Error(barred);
    if (file.size > limit) throw new Error(`The file has ${file.size.toLocaleString("en")} bytes, past the limit of ${limit / 2 ** 20} MiB.`);
    const entry = await ask("submit", {}, file);
    uploaded.set(entry.benchmark, entry.id);
    settle("accepted", " is on the board",
      make("p", {}, `See the ${entry.benchmark} tab for `, isolated(entry.name), "."),
      !entry.complete && make("p", {}, `It is partial, so it has no rank. It lacks ${entry.lacks.join(", ")}.`),
      entry.complete && make("p", { className: "quiet" }, "Signature: ", make("code", {}, entry.signature)));
  } catch (error) {
    settle("refused", " was not added", make("p", {}, error.message));
  }
}

part("files").onchange = () => {
  const terms = ask("terms");
  [...part("files").files].forEach((file) => send(file, terms));
  part("files").value = "";
};
onTab(() => latest("terms", ask("terms"), drawTerms));
