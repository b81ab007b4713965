// Calls to the server.

export const setToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => sessionStorage.getItem("token") !== null;

// Numbers beyond 2^53, such as long ids, keep their digits as text.
const keepDigits = (_, value, context) =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context?.source) ? context.source : value;

export async function call(path, event) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token").replace(/[^ -~]/g, "?")}`;
  const request = event ? { method: "POST", body: JSON.stringify(event) } : {};
  const response = await fetch(path, { ...request, headers, signal: AbortSignal.timeout(10_000) });
  if (response.ok) return JSON.parse(await response.text(), keepDigits);
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

// Only an error that the server gave has a status.
export const inWords = (error) => (error.status ? error.message : "The server does not answer.");
