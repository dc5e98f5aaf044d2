declare module "*.css";

declare module "*.csv" {
  const text: string;
  export default text;
}

declare module "*.gsql" {
  const text: string;
  export default text;
}

/** TypeScript does not yet declare JSON's access to source text. */
interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
  rawJSON(text: string): unknown;
}
