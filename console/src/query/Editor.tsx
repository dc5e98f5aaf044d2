import { acceptCompletion, autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { lintKeymap } from "@codemirror/lint";
import { EditorView, highlightActiveLineGutter, keymap, lineNumbers } from "@codemirror/view";
import type { Signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { gsqlExtensions } from "../gsql/language";

const theme = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13px/1.6 var(--mono)" },
  "& .cm-content": { caretColor: "var(--text)", padding: "8px 0" },
  "& .cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none", paddingLeft: "8px" },
  "& .cm-activeLineGutter": { background: "none", color: "var(--text)" },
  "& .cm-tooltip, & .cm-panels": {
    background: "var(--surface)",
    color: "var(--text)",
    border: "1px solid var(--line)",
  },
  "& .cm-lintRange-error": { backgroundImage: "none", textDecoration: "underline wavy var(--error)" },
  "& .cm-completionDetail": { opacity: 0.7, fontStyle: "normal" },
});

/** By default Chrome replaces a selection using an inline style, which the content security policy blocks. */
const selectionInputHandler = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

export function Editor({ text, onRun }: { text: Signal<string>; onRun: () => void }) {
  const container = useRef<HTMLDivElement>(null);
  const latestOnRun = useRef(onRun);
  latestOnRun.current = onRun;
  useEffect(() => {
    // In a shadow root CodeMirror needs no inline style, which the content security policy would block.
    const root = container.current!.attachShadow({ mode: "open" });
    const view = new EditorView({
      root,
      parent: root,
      doc: text.peek(),
      extensions: [
        keymap.of([
          { key: "Mod-Enter", run: () => (latestOnRun.current(), true) },
          { key: "Tab", run: acceptCompletion },
          ...closeBracketsKeymap,
          ...defaultKeymap,
          ...historyKeymap,
          ...lintKeymap,
        ]),
        [lineNumbers(), highlightActiveLineGutter(), history(), bracketMatching(), closeBrackets()],
        [autocompletion({ icons: false }), selectionInputHandler, gsqlExtensions, theme],
        EditorView.contentAttributes.of({ "aria-label": "GSQL" }),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) text.value = update.state.doc.toString();
        }),
      ],
    });
    const unsubscribe = text.subscribe((insert) => {
      const currentText = view.state.doc.toString();
      if (insert !== currentText) view.dispatch({ changes: { from: 0, to: currentText.length, insert } });
    });
    return () => {
      unsubscribe();
      view.destroy();
    };
  }, [text]);
  return <div class="editor" ref={container} />;
}
