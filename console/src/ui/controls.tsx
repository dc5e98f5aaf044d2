/** Shared UI components. */

import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";

interface ChoiceProps<T> {
  label: string;
  options: readonly T[];
  value: T;
  onChange: (value: T) => void;
}

export function Tabs<T extends string>({ label, options, value, onChange }: ChoiceProps<T>) {
  return (
    <div class="tabs" role="group" aria-label={label}>
      {options.map((option) => (
        <button type="button" key={option} aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}

/** If `blank` is set, it labels an additional option whose value is the empty string. */
export function Select({
  label,
  options,
  value,
  onChange,
  emptyOptionLabel,
}: ChoiceProps<string> & { emptyOptionLabel?: string }) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {emptyOptionLabel !== undefined && <option value="">{emptyOptionLabel}</option>}
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}

interface TextInputProps extends Omit<ChoiceProps<string>, "options"> {
  placeholder?: string;
  suggestions?: string[];
}

export function TextInput({ label, value, onChange, placeholder, suggestions }: TextInputProps) {
  const datalistId = useId();
  return (
    <>
      <input
        aria-label={label}
        value={value}
        placeholder={placeholder}
        list={suggestions && datalistId}
        spellcheck={false}
        autocomplete="off"
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {suggestions && (
        <datalist id={datalistId}>
          {suggestions.map((suggestion) => (
            <option key={suggestion} value={suggestion} />
          ))}
        </datalist>
      )}
    </>
  );
}

export function Checkbox({ label, value, onChange }: Omit<ChoiceProps<boolean>, "options">) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

export function Form(props: { class?: string; onSubmit: () => void; children: ComponentChildren }) {
  const handleSubmit = (event: Event) => {
    event.preventDefault();
    props.onSubmit();
  };
  return <form {...props} onSubmit={handleSubmit} />;
}

export function Card({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function MetricList({ metrics }: { metrics: [name: string, value: string][] }) {
  return metrics.length ? (
    <dl class="metrics">
      {metrics.map(([name, value], index) => (
        <div key={index}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  ) : null;
}

export function Snippet({ title, text }: { title: string; text: string }) {
  const [copiedText, setCopiedText] = useState("");
  return (
    <section class="snippet" aria-label={title}>
      <div class="row space-between">
        <h3>{title}</h3>
        {/* Browsers offer the clipboard only over HTTPS and on localhost. */}
        {isSecureContext && (
          <button
            type="button"
            onClick={() => void navigator.clipboard.writeText(text).then(() => setCopiedText(text))}
          >
            {copiedText === text ? "Copied" : "Copy"}
          </button>
        )}
      </div>
      <pre tabindex={0}>{text}</pre>
    </section>
  );
}
