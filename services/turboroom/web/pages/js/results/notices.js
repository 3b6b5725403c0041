// Notices, each beside what it concerns.

import { buttonToField } from "../controls/problems.js";
import { h } from "../dom.js";
import { isWarning } from "../format.js";
import { controlOf, sentence } from "../question/words.js";

// The first pattern that a reason matches gives its place.
const PLACES = {
  history: /_(WITH|AGAINST)_HISTORY$/,
  export: /_FOR_EXPORT$/,
  policy:
    /^(POLICY_(SAVING|MARGIN|KIND_NOT_TRIED)|NO_POLICY_IS_BETTER|TOO_SHORT_FOR_A_POLICY|DISPATCH_FOR_POLICY)$/,
  frontier: /^FRONTIER_/,
  verdict: /./,
};

const placeOf = ({ reason }) =>
  Object.keys(PLACES).find((place) => PLACES[place].test(reason)) ?? "verdict";

export const noticesFor = (place, { notices }) => notices.filter((each) => placeOf(each) === place);

export function noticeList(notices, run) {
  const item = (notice) =>
    h(
      "li",
      { class: isWarning(notice) ? "warning" : "info" },
      isWarning(notice) && h("strong", {}, "Beware: "),
      sentence(notice.message, run, notice.fields),
      notice.fields.map((field) => [" ", buttonToField(controlOf(field, run))]),
    );
  const inOrder = notices.toSorted((one, other) => isWarning(other) - isWarning(one));
  return h("ul", { class: "notices" }, inOrder.map(item));
}
