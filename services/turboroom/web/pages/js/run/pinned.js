// The pinned run: what it was warned of, and the settings in which this run differs from it.

import { factOf } from "../controls/facts.js";
import { button, byId, fill, h, help, say, table } from "../dom.js";
import { asSentence, isWarning } from "../format.js";
import { MODEL_GROUPS } from "../question/requests.js";
import { applies, pathsIn, SETTINGS, usesPolicy } from "../question/settings.js";
import { inputInWords, valueInWords, withLabels } from "../question/words.js";
import { textOf } from "../state/values.js";

const PATHS = ["system", "export_format", ...pathsIn(["buffers", ...MODEL_GROUPS])];

/** Both are {run, reply}. A pinned run that failed has a `problem` in place of its reply. */
export function showPinned(own, pinned, onRestore) {
  byId("pin-card").hidden = byId("unpin").hidden = !pinned;
  if (!pinned) return say(byId("pinned"), "");
  const { reply, problem } = pinned;
  const about = reply
    ? `${reply.summary.title}; ${reply.summary.sentences.map(({ text }) => text).join(" ")}`
    : withLabels(problem.message, pinned.run);
  say(byId("pinned"), `Pinned: ${about}`);
  const warning = ({ message }) =>
    h("li", {}, h("strong", {}, "Beware, in the pinned run: "), asSentence(message));
  fill(byId("pinned-warnings"), reply?.notices.filter(isWarning).map(warning));
  const rows = differences(pinned, own);
  fill(
    byId("differences"),
    rows.length
      ? [
          table(["Setting", "Pinned", "This run"], rows),
          button("Restore the pinned run", onRestore),
        ]
      : help("This run has the same settings."),
  );
}

// An aspect of a run has its `words`, and as `value` all that they stand for.

const input = ({ run }) => ({
  words: inputInWords(run.input),
  value: [run.input.id, run.input.pool, run.input.values?.traffic?.patterns],
});

const sizes = ({ run, reply }) =>
  usesPolicy(run)
    ? { words: reply?.policyDescription.join(" ") ?? "a policy", value: run.given.policy }
    : { words: "constant" };

const setting =
  (path) =>
  ({ run, reply }) => {
    if (!applies(run, path)) return { words: "not used", isUnused: true };
    const typed = textOf(run, path);
    if (typed) return { words: valueInWords(path, typed), value: typed, isTyped: true };
    const { value, origin } = reply ? factOf(path, reply, run) : {};
    return { words: value ? `${valueInWords(path, value)} (${origin})` : "not given", value };
  };

function differences(...both) {
  const aspects = [
    ["Input", input],
    ["Sizes", sizes],
    ...PATHS.map((path) => [SETTINGS[path].label, setting(path)]),
  ];
  return aspects.flatMap(([label, read]) => {
    const [then, now] = both.map(read);
    // The defaults of a part that only one run has would bury what was changed.
    const isOfOneOnly = (then.isUnused || now.isUnused) && !then.isTyped && !now.isTyped;
    if (isOfOneOnly || JSON.stringify(then.value) === JSON.stringify(now.value)) return [];
    return [[label, then.words, now.words + (now.words === then.words ? ", with changes" : "")]];
  });
}
