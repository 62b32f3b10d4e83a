// Numbers that people type. The fields hold text, because a browser's own number field drops a
// separator that is foreign to its locale, and so reads 7,5 as 75.

const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
const MAYBE_THOUSANDS = /^([+-]?[1-9]\d{0,2})[.,](\d{3})$/;

/** A field's number, or null if it is empty. A comma and a point are both decimal separators. */
export function numberOf(field, least = -Infinity, most = Infinity) {
  const text = field.value.trim();
  if (field.disabled || !text) return null;
  const refuse = (cause) => {
    field.focus();
    throw new Error(`${field.labels[0].textContent.trim()}: ${cause} Nothing was sent.`);
  };
  const value = Number(text.replace(",", "."));
  if (!NUMBER.test(text) || !Number.isFinite(value))
    refuse(`"${text}" is not a number. Write it like 1200 or 7.5, with no unit or spaces.`);
  const [, whole, rest] = text.match(MAYBE_THOUSANDS) ?? [];
  if (whole) {
    const decimal = rest.endsWith("0") ? value : `${value}0`;
    refuse(`"${text}" could mean ${whole}${rest} or ${value}. Write ${whole}${rest} or ${decimal}.`);
  }
  if (value < least && most === Infinity) refuse(`${value} is too low. Enter ${least} or more.`);
  if (value < least || value > most) refuse(`${value} is outside ${least} to ${most}.`);
  return value;
}

export const severityOf = (field) => numberOf(field, 0);
