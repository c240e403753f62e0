// Numbers, times and users' keys, in words.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const DURATION_UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const MOST_CHARACTERS = 120;

export const TYPES = { S: "string", N: "number", B: "binary" };

/** What a browser would hide or act on, such as a mark that reverses the text. */
export const HIDDEN = /[\p{C}\p{Zl}\p{Zp}]/gu;

/** A code such as "hot-key", as words. */
export const spoken = (code) => code[0].toUpperCase() + code.slice(1).replace(/[-_]/g, " ");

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

/** Spells out the characters that are HIDDEN. */
export const printable = (text) => text.replace(HIDDEN, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);

export function clipped(text) {
  const characters = [...text.slice(0, 2 * MOST_CHARACTERS + 1)];
  return characters.length > MOST_CHARACTERS ? `${characters.slice(0, MOST_CHARACTERS).join("")}…` : text;
}

export const keyText = (key) =>
  printable(clipped(Object.entries(key).map(([name, value]) => `${name}=${valueText(value)}`).join(", ")));

/** An attribute value, much as PartiQL writes it. */
export function valueText(value) {
  const [[type, content]] = Object.entries(value);
  if (type === "S") return JSON.stringify(content);
  if (type === "B") return `base64:${content}`;
  if (type === "NULL") return "null";
  if (type === "L") return `[${content.map(valueText).join(", ")}]`;
  if (type === "M") return `{${Object.entries(content).map(([name, each]) => `${name}: ${valueText(each)}`).join(", ")}}`;
  if (Array.isArray(content)) return `<<${content.map((each) => valueText({ [type[0]]: each })).join(", ")}>>`;
  return String(content);
}
