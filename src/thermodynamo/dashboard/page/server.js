// The calls that the page makes.

const PATIENCE_MS = 10_000;

/** A request that the server or the page rejects. Any other error means that no answer came. */
export class RequestError extends Error {}

async function send(path, options) {
  // The page's own address may hold a key, and fetch refuses an address that does.
  const response = await fetch(location.origin + path, { cache: "no-store", ...options });
  const answer = await response.json();
  if (!response.ok) throw new RequestError(answer.error ?? answer.message ?? answer.Message);
  return answer;
}

const control = (steps) => `/_thermo/${steps.map(encodeURIComponent).join("/")}`;

/** `table` is a list of one name, or of none for the table in the worst condition. */
export const getOverview = (table) =>
  send(control(["overview", ...table]), { signal: AbortSignal.timeout(PATIENCE_MS) });

export const getFindings = (table) => send(control(["tables", table, "findings"]));

export const post = (steps, body = {}) =>
  send(control(steps), { method: "POST", body: JSON.stringify(body) });

/** Through DynamoDB's own API, so that its rules on changes hold. */
export const updateTable = (request) =>
  send("/", {
    method: "POST",
    headers: {
      "Content-Type": "application/x-amz-json-1.0",
      "X-Amz-Target": "DynamoDB_20120810.UpdateTable",
    },
    body: JSON.stringify(request),
  });
