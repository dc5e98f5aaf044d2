/** The parameter form and the results of one algorithm. */

import { useState } from "preact/hooks";
import { token } from "../api/http";
import { toDisplayString, type Json } from "../api/json";
import { type Arguments, callQuery } from "../api/queries";
import type { Schema } from "../api/schema";
import { Results } from "../results/Results";
import { refreshCatalog } from "../state";
import { ArgumentFields, type Parameter, toArguments, toEntries } from "../ui/ArgumentFields";
import { Form, Snippet } from "../ui/controls";
import { formatDuration } from "../ui/format";
import { TaskStatus, useTask } from "../ui/task";
import { type Algorithm, findDestinationParameter, findParameter } from "./catalog";
import { type Analysis, analyzeRun, findPrintedValue, type Run } from "./analysis";
import { isLabeling, Labeling, RARE_CATEGORIES } from "./Labeling";
import { hasVisualization, Visualization } from "./Visualization";
import { formatCurlCall, formatPythonCall } from "./snippets";
import { WriteBack } from "./WriteBack";

interface Props {
  algorithm: Algorithm;
  schema: Schema;
  /** Arguments that another algorithm's result filled in. */
  initialArguments: Arguments;
  onSwitchAlgorithm: (name: string, args: Arguments) => void;
}

/** Overrides the defaults that print too little to visualize. */
function getPresetArguments(algorithm: Algorithm): Arguments {
  const presets: Arguments = {
    print_results: true,
    print_limit: 1000,
    confusion_matrix: true,
    ...(algorithm.result === "paths" && { print_stats: true }),
    ...(algorithm.name === RARE_CATEGORIES && { budget: 1 }),
  };
  const overridesDefault = ([name, value]: [string, Json]) =>
    ![undefined, value, -1].includes(findParameter(algorithm, name)?.default);
  return Object.fromEntries(Object.entries(presets).filter(overridesDefault));
}

const isAdvancedParameter = ({ name }: Parameter) =>
  /^(print_|file_?path|display_|reverse_|random_)|_filter$|batch(es|_num)/.test(name);

export function AlgorithmPanel({ algorithm, schema, initialArguments, onSwitchAlgorithm }: Props) {
  const [entries, setEntries] = useState(() => toEntries({ ...getPresetArguments(algorithm), ...initialArguments }));
  const [outcome, setOutcome] = useState<{ run: Run; analysis: Analysis; message: string; durationMs: number }>();
  const task = useTask();
  const destination = findDestinationParameter(algorithm);
  const parameters = algorithm.parameters.filter((parameter) => parameter !== destination);
  // Some algorithms store their result by default. In the console, only "Write back" does.
  const args = {
    ...toArguments(parameters, entries, schema),
    ...(destination?.default ? { [destination.name]: "" } : {}),
  };

  const runAlgorithm = () =>
    task.start(async (requestOptions) => {
      setOutcome(undefined);
      const startTime = performance.now();
      const { results: prints, message } = await callQuery(schema.graph, algorithm.name, args, requestOptions);
      const durationMs = performance.now() - startTime;
      const run = { algorithm, args, prints, schema: (await refreshCatalog()) ?? schema };
      setOutcome({ run, message, durationMs, analysis: await analyzeRun(run, requestOptions) });
    });

  const renderFields = (visibleParameters: Parameter[]) => (
    <ArgumentFields parameters={visibleParameters} schema={schema} entries={entries} onChange={setEntries} />
  );
  const snippetArguments = [schema.graph, algorithm.name, args, token.value !== null] as const;
  const bestK = outcome && findPrintedValue(outcome.run.prints, "best_k");
  const renderVisualization = (run: Run, analysis: Analysis) =>
    isLabeling(run) ? (
      <Labeling run={run} onLabeled={runAlgorithm} />
    ) : (
      hasVisualization(run, analysis) && <Visualization run={run} analysis={analysis} />
    );

  return (
    <>
      <Form class="sidebar settings" onSubmit={runAlgorithm}>
        <div>
          <h1>{algorithm.name}</h1>
          <p class="muted">{algorithm.help}</p>
        </div>
        {renderFields(parameters.filter((parameter) => !isAdvancedParameter(parameter)))}
        <details>
          <summary>More parameters</summary>
          {renderFields(parameters.filter(isAdvancedParameter))}
        </details>
        <details>
          <summary>Call it from a program</summary>
          <Snippet title="curl" text={formatCurlCall(...snippetArguments)} />
          <Snippet title="pyTigerGraph" text={formatPythonCall(...snippetArguments)} />
        </details>
        <div class="row run-bar">
          <button class="primary">Run</button>
          {outcome && <span class="muted">Took {formatDuration(outcome.durationMs)}</span>}
        </div>
      </Form>
      <div class="main-panel">
        <TaskStatus task={task} />
        {!outcome && !task.isRunning.value && !task.failure.value && (
          <p class="empty">
            Run {algorithm.name} to see its result here. Parameters left empty take their defaults.
            {algorithm.name === RARE_CATEGORIES && " Choose a label attribute to label the proposed vertices yourself."}
          </p>
        )}
        {outcome && (
          <>
            {outcome.message && <pre class="messages">{outcome.message}</pre>}
            <Results
              prints={outcome.run.prints}
              schema={outcome.run.schema}
              visualization={renderVisualization(outcome.run, outcome.analysis)}
            />
            {destination && <WriteBack run={outcome.run} destination={destination} />}
            {bestK && (
              <div class="toolbar write-back">
                <button onClick={() => onSwitchAlgorithm("knn_cosine_all", { ...outcome.run.args, top_k: bestK })}>
                  Predict with k = {toDisplayString(bestK)}
                </button>
              </div>
            )}
          </>
        )}
      </div>
    </>
  );
}
