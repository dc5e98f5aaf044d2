import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { defineScenario } from "./harness.js";

const readCells = (region) =>
  region.locator("tbody tr").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

async function readMetric(page, name) {
  return page
    .locator(".metrics div:visible", { has: page.getByText(name, { exact: true }) })
    .locator("dd")
    .textContent();
}

const SOCIAL_SCHEMA = `CREATE VERTEX Person (name STRING PRIMARY KEY, note STRING, big UINT)
CREATE DIRECTED EDGE Follows (FROM Person, TO Person) WITH REVERSE_EDGE="FollowedBy"
CREATE GRAPH social (*)
USE GRAPH social
`;

defineScenario("a file is loaded and queried, and kNN's predictions color the graph", async (user) => {
  const { page, clickButton, getField, waitForText } = user;
  const readDemoFile = (name) => readFileSync(new URL(`../../cli/src/demo/${name}`, import.meta.url), "utf8");
  const loadFile = async (kind, name, text) => {
    await clickButton(kind);
    await getField("File").setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(text) });
    await user.getRegion("Inferred schema and loading job").getByText(name.replace(".csv", "")).waitFor();
    await clickButton("Load");
    await user.getRegion("Loaded").waitFor();
  };
  await getField("Graph to load into").fill("karate");
  await loadFile("Vertices", "members.csv", readDemoFile("members.csv").replace(/^(3|29),.*$/gm, "$1,"));
  await loadFile("Undirected edges", "ties.csv", `${readDemoFile("ties.csv")}7\n`);
  assert.equal(await readMetric(page, "valid lines"), "78");
  assert.deepEqual(
    (await readCells(user.getRegion("First rejected lines"))).map(([line]) => line),
    ["80"],
  );
  assert.equal(await readMetric(page, "not enough token"), "1");
  await waitForText("34 vertices, 78 edges");

  await user.openView("Query");
  await getField("top").fill("2");
  await clickButton("Run");
  await user.waitForLayout();
  await clickButton("Table");
  assert.deepEqual(
    (await readCells(user.getRegion("TopVertices"))).map(([id]) => id),
    ["33", "0"],
  );

  await user.selectAlgorithm("knn_cosine_cv");
  await getField("label").selectOption("club");
  await clickButton("Run");
  await page.getByRole("img", { name: "Accuracy against k" }).waitFor();
  const matrixCells = await user.getRegion("Confusion matrix").locator(".correct, .incorrect").allTextContents();
  assert.equal(
    matrixCells.reduce((sum, cell) => sum + Number(cell), 0),
    32,
  );
  await clickButton(`Predict with k = ${await readMetric(page, "best k")}`);
  await page.getByRole("heading", { name: "knn_cosine_all" }).waitFor();
  await clickButton("Run");
  await getField("Store in").fill("prediction");
  await clickButton("Write back");
  await clickButton("Color the graph by it");
  await page.getByRole("button", { name: "Show the graph" }).waitFor();
  assert.deepEqual(await user.readLegend(), ["Mr. Hi 1", "Officer 1", "no value 32"]);
  assert.equal(await getField("Color").inputValue(), "prediction");
  await user.waitForLegendColors();
});

defineScenario("a query is completed, checked, installed, profiled and restored from the history", async (user) => {
  const { page, clickButton, getField, waitForText } = user;
  await user.loadDemo();
  await user.enterScript("INTERPRET QUERY () { S = SELECT m FROM Member:m WHERE m.kn");
  await getField("GSQL").press("Control+Space");
  assert.deepEqual(
    await page.getByRole("option", { name: /known/ }).filter({ visible: true }).textContent(),
    "known_clubSTRING",
  );
  await user.enterScript('INTERPRET QUERY () { PRINT "😀", missing; }');
  await page.locator(".cm-lintRange-error", { hasText: /^missing$/ }).waitFor();

  const text = `CREATE QUERY friends(SET<VERTEX<Member>> members, STRING club = "a, {b") { // }
    SELECT f.id INTO Friends FROM members:m -(Tie)- Member:f WHERE f.club == club ORDER BY f.id;
    PRINT Friends;
  }`;
  await user.enterScript(text);
  await getField("members").fill("16\n11");
  await getField("club").fill("Mr. Hi");
  await getField("GSQL").press("Control+Enter");
  await waitForText("3 rows");
  await user.getRegion("Friends").getByRole("button", { name: "id" }).dblclick();
  assert.deepEqual(await readCells(user.getRegion("Friends")), [["6"], ["5"], ["0"]]);
  await clickButton("Profile");
  await waitForText("SELECT at line 2: runs 1, rows 3");
  await clickButton("Install");
  await page.getByRole("button", { name: "friends", exact: true }).waitFor();
  const response = await (await fetch(`${user.url}/gsql/v1/queries?graph=karate`)).json();
  assert.deepEqual(response.results.sort(), ["closest", "friends", "hide_clubs"]);

  await page.reload();
  await getField("History").getByRole("button").click();
  await getField("members").waitFor();
  assert.match(await getField("GSQL").textContent(), /^CREATE QUERY friends/);
});

defineScenario("data is escaped in the page, in queries and in CSV", async (user) => {
  const { page, clickButton, getField, waitForText } = user;
  const name = '<img src=x onerror=alert(1)> "\\\n%41';
  await user.runScript(SOCIAL_SCHEMA);
  await waitForText("Using graph 'social'");
  const attributes = '{"note": {"value": "=1+1"}, "big": {"value": 18446744073709551615}}';
  const key = JSON.stringify(name);
  const edges = `{"Person": {"ann": {"Follows": {"Person": {${key}: {}}}}}}`;
  const body = `{"vertices": {"Person": {${key}: ${attributes}}}, "edges": ${edges}}`;
  await fetch(`${user.url}/restpp/graph/social`, { method: "POST", body });

  await user.runScript("INTERPRET QUERY () { People = SELECT p FROM Person:p ORDER BY p.name; PRINT People; }");
  await user.getRegion("Results").getByText("2 vertices, 1 edge").waitFor();
  await clickButton("Table");
  assert.deepEqual((await readCells(user.getRegion("People")))[0], [
    name,
    "Person",
    name,
    "=1+1",
    "18446744073709551615",
  ]);
  const [download] = await Promise.all([page.waitForEvent("download"), clickButton("Download CSV")]);
  assert.match(download.suggestedFilename(), /^People\.csv$/);
  assert.match(readFileSync(await download.path(), "utf8"), /%41",'=1\+1,18446744073709551615\n/);

  await user.openView("Explore");
  await getField("Attribute").selectOption("note");
  await getField("Text to find").fill("=1");
  await clickButton("Find");
  await waitForText("Found 1 vertex.");
  await user.waitForLayout();
  await page.locator(".canvas:visible").press("ArrowRight");
  assert.equal(await user.getRegion("Inspector").getByRole("heading").textContent(), name);
  await page.keyboard.press("Enter");
  await page.locator(".element-counts:visible", { hasText: "2 vertices, 1 edge" }).waitFor();
  assert.equal(await page.locator("main img").count(), 0);
  const policy = (await fetch(user.url)).headers.get("content-security-policy");
  assert.match(policy, /default-src 'none'; script-src 'self';/);
});

defineScenario("the demo is explored, and each kind of result gets its visualization", async (user) => {
  const { page, clickButton, getField } = user;
  const waitForChart = (name) => page.getByRole("img", { name }).waitFor();
  await user.loadDemo();
  assert.deepEqual(await user.readLegend(), ["Mr. Hi 17", "Officer 17"]);
  await getField("from").fill("16");
  await getField("to").fill("26");
  await clickButton("Show the path");
  await user.waitForText("The shortest path has 5 edges.");

  await user.selectAlgorithm("pagerank");
  await clickButton("Run");
  await waitForChart("Histogram of the 34 printed scores");
  assert.match((await user.readLegend()).at(-1), /^Size: 0\.3\d+ to 3\.4\d+$/);

  await user.selectAlgorithm("louvain");
  await clickButton("Run");
  assert.deepEqual(
    (await user.readLegend()).map((item) => item.split(" ")[1]),
    ["12", "11", "6", "5"],
  );
  const schema = await (await fetch(`${user.url}/gsql/v1/schema/graphs/karate`)).json();
  assert.equal(schema.results.VertexTypes[0].Attributes.length, 2, "running it stored nothing");

  await user.selectAlgorithm("shortest_ss_no_wt");
  await getField("source").fill("16");
  await clickButton("Run");
  assert.match(await getField("Path").inputValue(), /^16 – [56] – 0( – \d+){3}$/);
  await page.getByText("Call it from a program").click();
  const url = /'(.*)'/.exec(await user.getRegion("curl").locator("pre").textContent())[1];
  const reachedVertices = (await (await fetch(url)).json()).results[0].ResultSet;
  assert.equal(reachedVertices.find((vertex) => vertex.v_id === "16").attributes["ResultSet.@min_dis"], 0);

  await user.selectAlgorithm("gcn");
  await getField("label").selectOption("known_club");
  await getField("epochs").fill("5");
  await clickButton("Run");
  await waitForChart("Training loss");

  await user.selectAlgorithm("chung_laplacian");
  await clickButton("Run");
  await waitForChart("The 34 printed vectors");
});

defineScenario("rare categories are labeled in a loop", async (user) => {
  const { page, clickButton, getField } = user;
  await user.loadDemo();
  await user.runScript('INTERPRET QUERY () { S = SELECT m FROM Member:m POST-ACCUM m.known_club = ""; }');
  await user.waitForText("Nothing was printed.");
  await user.selectAlgorithm("rare_categories");
  await getField("priors").fill("clique:0.15");
  await getField("label").selectOption("known_club");
  await clickButton("Run");
  const labelQuery = page.getByRole("heading", { name: /^What is Member/ });
  const firstPrompt = await labelQuery.textContent();
  await getField("Class").fill("common");
  await clickButton("Label and ask again");
  await labelQuery.filter({ hasNotText: firstPrompt }).waitFor();
  await getField("Class").fill("clique");
  await clickButton("Label and ask again");
  await user.waitForText("No vertex is left to label.");
  const response = await (
    await fetch(`${user.url}/restpp/graph/karate/vertices/Member/${/\d+/.exec(firstPrompt)}`)
  ).json();
  assert.equal(response.results[0].attributes.known_club, "common");
});

defineScenario("a large graph is truncated, with a notice", async (user) => {
  await user.runScript(`CREATE GRAPH big () USE GRAPH big
    RUN QUERY generate_graph({"generator": "small_world", "vertex_type": "V", "edge_type": "E", "vertices": 4000})`);
  await user.waitForText("4,000 vertices");
  await user.openView("Explore");
  await user.clickButton("Show the graph");
  await user.waitForText(/^Only a part is shown: 1,500 vertices, [\d,]+ edges$/);
  assert.deepEqual(await user.readLegend(), ["V 1,500"]);
});

defineScenario("a running query is cancelled, or aborted from the list", async (user) => {
  const infiniteLoopQuery = "INTERPRET QUERY () { INT i = 0; WHILE true DO i = 1 - i; END; }";
  await user.loadDemo();
  await user.runScript(infiniteLoopQuery);
  await user.clickButton("Cancel");
  await user.waitForText("Cancelled.");
  await user.openView("Server");
  await user.waitForText("Nothing is running.");
  assert.match(await readMetric(user.page, "in use"), /^[\d.]+ [KM]iB$/);

  await user.runScript(infiniteLoopQuery);
  await user.openView("Server");
  await user.clickButton("Abort");
  await user.openView("Query");
  assert.match(await user.page.getByRole("alert").textContent(), /abort/i);
});

defineScenario(
  "a server with users requires authentication",
  async ({ page, clickButton, getField, waitForText, runScript, url }) => {
    await getField("Password").fill("wrong");
    await clickButton("Sign in");
    assert.match(await page.getByRole("alert").textContent(), /Authentication failed/);
    await getField("Password").fill("sésame ouvre-toi");
    await clickButton("Sign in");
    await runScript('CREATE USER -u ann -p "her password"');
    await waitForText("Took");
    assert.doesNotMatch(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage])), /password|sésame/);
    const token = await page.evaluate(() => sessionStorage.getItem("oncilla.token"));
    await clickButton("Sign out");
    await getField("Password").waitFor();
    assert.equal((await fetch(`${url}/restpp/echo`, { headers: { Authorization: `Bearer ${token}` } })).status, 401);
  },
  { env: { ONCILLA_PASSWORD: "sésame ouvre-toi" }, expectedError: /status of 401/ },
);
