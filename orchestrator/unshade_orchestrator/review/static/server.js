// Requests to the server, and the news of changed files for this tab and the others.

/** The response; or an error that holds the server's own words. */
export async function ask(path, values = {}, options = {}) {
  const given = Object.entries(values).filter(([, value]) => value !== null && value !== undefined);
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, options).catch(() => {
    throw new Error("The server does not answer. Is `unshade review` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const read = async (path, values) => (await ask(path, values)).json();

const tabs = new BroadcastChannel(location.pathname);
const listeners = [];
const tell = (file) => listeners.forEach((listener) => listener(file));
tabs.onmessage = (event) => tell(event.data);

export const onFile = (listener) => listeners.push(listener);
export const reread = async (key) => tell(await read(`files/${key}`));

let latest = Promise.resolve();

/** Changes reach the server in the order they were made. `body` is called when its turn has come. */
export function change(key, action, body = () => ({}), onStored = () => {}) {
  const send = async () => {
    try {
      const file = await (await ask(`files/${key}/${action}`, {}, { method: "POST", body: JSON.stringify(body()) })).json();
      onStored();
      tell(file);
      tabs.postMessage(file);
    } catch (error) {
      await reread(key).catch(() => {}); // the first error says more
      throw error;
    }
  };
  return (latest = latest.then(send, send));
}

export const decide = (file, decision) => change(file.key, "decision", () => ({ decision, stamp: file.stamp }));
