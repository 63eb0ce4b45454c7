// A method's text, such as `spell | bm25(k1=2)`, as a list of stages. The server checks whatever is built here.

/** Split at a separator that stands outside all brackets and quotes. */
function split(text, separator) {
  const parts = [""];
  let [depth, quote] = [0, ""];
  for (const character of text) {
    if (quote) quote = character === quote ? "" : quote;
    else if (`"'`.includes(character) && parts.at(-1).trimEnd().endsWith("=")) quote = character;
    else depth += Number("([".includes(character)) - Number(")]".includes(character));
    if (character === separator && depth === 0 && !quote) parts.push("");
    else parts[parts.length - 1] += character;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

/** Each stage has a `name`, and its `given` arguments as they were written. */
export function stagesOf(method) {
  return split(method, "|").map((text) => {
    const [, name = text, inside = ""] = text.match(/^([^()]*?)\s*\((.*)\)$/s) ?? [];
    return { name, given: split(inside, ",") };
  });
}

export const methodOf = (stages) => stages.map(({ name, given }) => (given.length ? `${name}(${given.join(",")})` : name)).join(" | ");

const nameOf = (argument) => argument.split("=")[0].trim();

export const argumentOf = (stage, name) => stage.given.find((argument) => nameOf(argument) === name)?.split("=")[1]?.trim() ?? "";

/** An empty value leaves the argument at its default. */
export const withArgument = (stage, name, value) =>
  ({ ...stage, given: [...stage.given.filter((argument) => nameOf(argument) !== name), ...(value ? [`${name}=${value}`] : [])] });

/** Without the file in which the server keeps the Learn tab's model, which a request calls plain `learned`. */
export const withoutLabModel = (method) => method.replace(/,?model=[^,()]*whyrank-lab-[^,()]*/g, "").replaceAll("()", "");

/** Without the folders of the files that it names. */
export const short = (method) => withoutLabModel(method).replace(/=[^,()|]*[\\/]/g, "=");

const names = {};
export const learnNames = (served) => Object.assign(names, served);

/** A pipeline that has a short name, such as `auto`, goes by that. */
export const named = (method) => (Object.hasOwn(names, method) ? names[method] : short(method));
