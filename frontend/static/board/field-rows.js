// Each field with its evidence: the value, how it was verified, the caller's words and the risk.

import { NOTES_FIELD, fieldDescriptions, gatesDispatch, getFieldLabel } from "../fields.js";
import { createElement } from "./dom.js";
import { openFieldDialog, openNotesDialog } from "./field-dialogs.js";
import { board } from "./live.js";
import { createFieldTag, isVerified } from "./format.js";
import { createPlayButton } from "./player.js";

/** Built from named parts, because the display text can hold a gate code. */
function formatMapQuery(location) {
  const { house_number, road, direction, mile_marker, exit, cross_street } = location;
  return [
    [house_number, road, direction && `${direction}bound`].filter(Boolean).join(" "),
    mile_marker != null && `mile marker ${mile_marker}`,
    exit && `exit ${exit}`,
    cross_street && `at ${cross_street}`,
    ...["landmark", "city", "state", "zip_code"].map((part) => location[part]),
  ]
    .filter(Boolean)
    .join(", ");
}

function createFieldLink(field) {
  if (field.name === "callback" && /^\+\d+$/.test(field.value)) {
    return createElement("a", { href: `tel:${field.value}` }, "Ring");
  }
  if (field.name !== "location" || !field.value) return null;
  const { latitude, longitude } = field.value;
  const hasGps = latitude != null;
  const query = new URLSearchParams({
    api: 1,
    query: hasGps ? `${latitude},${longitude}` : formatMapQuery(field.value),
  });
  const href = `https://www.google.com/maps/search/?${query}`;
  return createElement(
    "a",
    { href, target: "_blank", rel: "noreferrer" },
    hasGps ? "GPS on map" : "Map",
  );
}

function createRiskLabel({ risk }) {
  if (risk == null) return createElement("span.risk", "not scored");
  const [goodBelow, badAbove] = board.bands;
  const [level, tone] =
    risk < goodBelow ? ["low", ""] : risk > badAbove ? ["high", "bad"] : ["raised", "warn"];
  return createElement(`span.risk.${tone}`, `risk ${risk.toFixed(2)} ${level}`);
}

/** A read-back that the caller agreed to comes after the measurement, and outweighs it. */
function createErrorLabel({ error_probability: probability, state, value }) {
  if (probability == null || value == null) return null;
  const percent = Math.round(probability * 100);
  const chance = percent < 1 ? "under 1%" : percent > 99 ? "over 99%" : `${percent}%`;
  if (state === "confirmed") {
    return createElement("span.risk.chance", `${chance} chance misheard, before the read-back`);
  }
  const tone = probability > 0.5 ? "bad" : state === "clean" ? "" : "warn";
  return createElement(`span.risk.chance.${tone}`, `${chance} chance misheard`);
}

function createEvidence(job, field) {
  const playButton = createPlayButton(job, field);
  if (!field.words && !playButton) return null;
  return createElement(
    "p.evidence",
    playButton,
    createElement(
      "span",
      field.words && createElement("q", field.words),
      " ",
      createRiskLabel(field),
      createErrorLabel(field),
    ),
  );
}

const createHeardValue = (heard) =>
  heard?.text &&
  createElement(
    "p.heard",
    "The caller now gives ",
    createElement("b", heard.text),
    ", which is not confirmed.",
  );

function createFieldRow(job, description, getJob) {
  const { name, label } = description;
  const field = job.fields[name];
  const verb = field ? "Edit" : "Add";
  const onclick = () => openFieldDialog(getJob(), description);
  const isTrusted = field && isVerified(field) && !job.disputed.includes(name);
  return createElement(
    "div.field",
    { "data-field": name },
    createElement("span.label", label),
    createElement(
      "div.content",
      field
        ? createElement(
            "p.value",
            field.text && createElement(isTrusted ? "strong" : "span.unverified", field.text),
            createFieldTag(job, field),
            createFieldLink(field),
          )
        : createElement("p.muted", job.live ? "Not heard yet" : "Not given"),
      field?.reasons.length > 0 &&
        !isVerified(field) &&
        createElement("p.reason", field.reasons.join("; ")),
      field && createEvidence(job, field),
      createHeardValue(job.heard_fields[name]),
    ),
    createElement(
      "button.quiet",
      { "aria-label": `${verb} ${label.toLowerCase()}`, onclick },
      verb,
    ),
  );
}

export function renderFields(job, getJob) {
  if (job.erased_at) return null;
  const descriptions = fieldDescriptions.filter(({ name }) => name !== NOTES_FIELD);
  const isShown = (description) => gatesDispatch(description) || description.name in job.fields;
  const createAddButton = (description) =>
    createElement(
      "button.quiet",
      { onclick: () => openFieldDialog(getJob(), description) },
      `+ ${description.label}`,
    );
  return [
    descriptions.filter(isShown).map((description) => createFieldRow(job, description, getJob)),
    createElement(
      "div.optional-fields",
      descriptions.filter((description) => !isShown(description)).map(createAddButton),
      !job.fields[NOTES_FIELD]?.text &&
        createElement(
          "button.quiet",
          { onclick: () => openNotesDialog(getJob()) },
          "+ Caller's notes",
        ),
    ),
  ];
}
