import { useState } from "preact/hooks";
import { signIn } from "../api/http";
import { Form } from "../ui/controls";
import { ErrorMessage, useTask } from "../ui/task";

export function SignIn() {
  const [user, setUser] = useState("tigergraph");
  const [password, setPassword] = useState("");
  const task = useTask();
  return (
    <Form class="card stack sign-in" onSubmit={() => task.start(() => signIn(user, password))}>
      <h1>Sign in</h1>
      <label class="field">
        User
        <input autocomplete="username" value={user} onInput={(event) => setUser(event.currentTarget.value)} />
      </label>
      <label class="field">
        Password
        <input
          type="password"
          autocomplete="current-password"
          autofocus
          value={password}
          onInput={(event) => setPassword(event.currentTarget.value)}
        />
      </label>
      <button class="primary" disabled={task.isRunning.value}>
        Sign in
      </button>
      <ErrorMessage message={task.failure.value} />
    </Form>
  );
}
