// Numbers, times and users' keys, in words.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const DURATION_UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const KEY_CHARACTERS = 120;

export const figure = (value) => (value >= 10 ? WHOLE : SMALL).format(value);

export const percent = (share) => `${WHOLE.format(share * 100)}%`;

export const counted = (count, noun, plural = `${noun}s`) =>
  `${figure(count)} ${count === 1 ? noun : plural}`;

export const time = (stamp) => stamp.replace("T", " ").replace("Z", "");

export function size(bytes) {
  const power = [3, 2, 1].find((each) => bytes >= 1024 ** each) ?? 0;
  return `${figure(bytes / 1024 ** power)} ${["B", "KB", "MB", "GB"][power]}`;
}

/** A duration in its two largest units, such as 2h 5m. */
export function duration(seconds) {
  let rest = Math.ceil(seconds);
  const parts = [];
  for (const [unit, length] of DURATION_UNITS) {
    if (rest >= length || parts.length) parts.push([Math.floor(rest / length), unit]);
    rest %= length;
  }
  const shown = parts.slice(0, 2).filter(([count]) => count);
  return shown.map((part) => part.join("")).join(" ") || "0s";
}

/** Spells out what a browser would hide or act on, such as a mark that reverses the text. */
export const printable = (text) =>
  text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);

export function keyText(key) {
  const parts = Object.entries(key).map(([name, value]) => `${name}=${valueText(value)}`);
  const characters = [...parts.join(", ")];
  const cut = characters.length > KEY_CHARACTERS ? "…" : "";
  return printable(characters.slice(0, KEY_CHARACTERS).join("")) + cut;
}

const valueText = (value) => ("S" in value ? JSON.stringify(value.S) : (value.N ?? `base64:${value.B}`));
