// The server's field descriptions. Neither page keeps a field list of its own.

const response = await fetch("/api/fields");

/** In display order. docs/api.md lists the keys. */
export const fieldDescriptions = await response.json();

/** The caller's own words. They are never read back, so their state is not shown as a warning. */
export const NOTES_FIELD = "notes";

export const gatesDispatch = ({ gating }) => gating !== "none";

/** Falls back to `name`, since a stored job can hold a field that the server no longer defines. */
export const getFieldLabel = (name) =>
  fieldDescriptions.find((description) => description.name === name)?.label ?? name;
