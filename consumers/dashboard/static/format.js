// Figures and values in words.

export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const share = (part) => (part < 0.001 && part > 0 ? `${(100 * part).toPrecision(1)}%` : percent(part));
export const count = (number) => (number == null ? "–" : Math.round(number).toLocaleString("en"));
export const short = (number) =>
  number.toLocaleString("en", { maximumSignificantDigits: 4, notation: "compact" });
export const moment = (time) => new Date(time).toLocaleString("en-GB");
export const decimal = (number) => (number == null ? "–" : number.toFixed(3));
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const shortMoment = (time) =>
  new Date(time).toLocaleString("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// A field's value as text. That of a set is a list.
// A prediction carries a vector as base64, with two bytes for each number.
const abridged = (text) => text.replace(/^float16:([A-Za-z0-9+/]{3,})=*$/, (_, data) => `(${count(Math.floor((3 * data.length) / 8))} numbers)`);

export const shown = (value) =>
  Array.isArray(value) ? `[${value.map(shown).join(", ")}]` : value instanceof Object ? JSON.stringify(value) : abridged(String(value ?? "blank"));

export const fields = (values) => Object.entries(values).map(([name, value]) => `${name} = ${shown(value)}`).join(" · ");

export function duration(seconds) {
  if (seconds == null) return "–";
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

// A class or an attribute may be called "constructor".
export const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);
