// The server's sentences, as they are. After each come buttons to the settings that would settle it.

import { buttonToField } from "../controls/problems.js";
import { h } from "../dom.js";
import { controlOf } from "../question/words.js";

export function withButtons({ text, fields }, run) {
  const controls = new Set(fields.map((field) => controlOf(field, run)));
  return [text, [...controls].map((path) => [" ", buttonToField(path)])];
}

export function sentenceList(sentences, run) {
  const item = (each) =>
    h(
      "li",
      { class: each.isWarning && "warning" },
      each.isWarning && h("strong", {}, "Beware: "),
      withButtons(each, run),
    );
  return sentences.length > 0 && h("ul", { class: "notices" }, sentences.map(item));
}
