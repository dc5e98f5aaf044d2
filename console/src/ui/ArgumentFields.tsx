/** A form for the parameters of a query or an algorithm. */

import { toDisplayString, isObject, type Json, parseJson } from "../api/json";
import type { Arguments } from "../api/queries";
import { getAttributeNames, getNames, type Schema } from "../api/schema";
import { Checkbox, Select, TextInput } from "./controls";

export interface Parameter {
  name: string;
  /** The type in GSQL syntax. */
  type: string;
  default?: Json;
  /** What a string parameter of a built-in algorithm refers to, such as a vertex type. */
  kind?: string;
  help?: string;
}

/** The form state: the items of each parameter, and the type of vertex items. */
export type FormEntries = Record<string, { items: string[]; vertexType?: string }>;

function parseParameterType({ type }: Parameter) {
  const elementType = /^(?:SET|BAG|LIST)\s*<(.*)>$/i.exec(type)?.[1]?.trim();
  const [, baseType = "", vertexType] = /^(\w+)\s*(?:<\s*(\w+))?/.exec(elementType ?? type) ?? [];
  return { isCollection: elementType !== undefined, baseType: baseType.toUpperCase(), vertexType };
}

const getVertexType = (parameter: Parameter, entries: FormEntries, schema: Schema) =>
  parseParameterType(parameter).vertexType ?? entries[parameter.name]?.vertexType ?? schema.vertexTypes[0]?.name ?? "";

/** Input that does not match its type is sent unchanged, so that the server reports the error. */
export function toArguments(parameters: Parameter[], entries: FormEntries, schema: Schema): Arguments {
  const args = parameters.flatMap((parameter): [string, Json][] => {
    const { isCollection, baseType } = parseParameterType(parameter);
    const parseItem = (text: string): Json => {
      if (baseType === "VERTEX") return { id: text, type: getVertexType(parameter, entries, schema) };
      const isLiteral = /^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(text);
      return isLiteral && baseType !== "STRING" && baseType !== "DATETIME" ? parseJson(text) : text;
    };
    const items = (entries[parameter.name]?.items ?? []).filter((item) => item !== "").map(parseItem);
    return items[0] === undefined ? [] : [[parameter.name, isCollection ? items : items[0]]];
  });
  return Object.fromEntries(args);
}

export function toEntries(args: Arguments): FormEntries {
  const toEntry = (items: Json[]) => ({
    items: items.map((item) => toDisplayString(isObject(item) ? item.id : item)),
    vertexType: isObject(items[0]) ? toDisplayString(items[0].type) : undefined,
  });
  return Object.fromEntries(Object.entries(args).map(([name, value]) => [name, toEntry([value].flat(1))]));
}

function listChoices({ kind }: Parameter, { vertexTypes, edgeTypes }: Schema): string[] | undefined {
  if (kind?.startsWith("vertex_type")) return getNames(vertexTypes);
  if (kind?.startsWith("edge_type")) return edgeTypes.flatMap((type) => [type.name, type.reverse ?? []].flat());
  if (kind === "vertex_attribute") return getAttributeNames(vertexTypes);
  if (kind === "edge_attribute") return getAttributeNames(edgeTypes);
}

interface Props {
  schema: Schema;
  entries: FormEntries;
  onChange: (entries: FormEntries) => void;
}

function ParameterControl({ parameter, schema, entries, onChange }: Props & { parameter: Parameter }) {
  const { name } = parameter;
  const { isCollection, baseType, vertexType } = parseParameterType(parameter);
  const entry = entries[name] ?? { items: [] };
  const updateEntry = (change: Partial<typeof entry>) => onChange({ ...entries, [name]: { ...entry, ...change } });
  const singleValueProps = {
    label: name,
    value: entry.items[0] ?? "",
    onChange: (item: string) => updateEntry({ items: [item] }),
  };
  const defaultText = toDisplayString(parameter.default);
  const choices =
    listChoices(parameter, schema) ?? (baseType === "BOOL" && !isCollection ? ["true", "false"] : undefined);
  if (choices && !isCollection)
    return <Select {...singleValueProps} options={choices} emptyOptionLabel={defaultText && `(${defaultText})`} />;
  if (choices) {
    const toggleChoice = (choice: string, isChecked: boolean) =>
      updateEntry({
        items: choices.filter((option) => (option === choice ? isChecked : entry.items.includes(option))),
      });
    return (
      <div class="row wrap" role="group" aria-label={name}>
        {choices.map((option) => (
          <Checkbox
            key={option}
            label={option}
            value={entry.items.includes(option)}
            onChange={(isChecked) => toggleChoice(option, isChecked)}
          />
        ))}
      </div>
    );
  }
  return (
    <div class="row">
      {baseType === "VERTEX" && !vertexType && (
        <Select
          label={`Type of ${name}`}
          options={getNames(schema.vertexTypes)}
          value={getVertexType(parameter, entries, schema)}
          onChange={(type) => updateEntry({ vertexType: type })}
        />
      )}
      {isCollection ? (
        <textarea
          aria-label={name}
          rows={2}
          placeholder="One on each line"
          value={entry.items.join("\n")}
          onInput={(event) => updateEntry({ items: event.currentTarget.value.split("\n") })}
        />
      ) : (
        <TextInput {...singleValueProps} placeholder={baseType === "VERTEX" ? "id" : defaultText} />
      )}
    </div>
  );
}

export function ArgumentFields({ parameters, ...props }: Props & { parameters: Parameter[] }) {
  return (
    <div class="fields">
      {parameters.map((parameter) => (
        <div class="field" key={parameter.name}>
          <code>{parameter.name}</code>
          <ParameterControl parameter={parameter} {...props} />
          <small>{parameter.help ?? parameter.type}</small>
        </div>
      ))}
    </div>
  );
}
