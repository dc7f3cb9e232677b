const REQUEST_TIMEOUT_MS = 30_000;

let signInId = "";

/** The server rejects a request whose id is not the cookie's, so a tab never acts as another user. */
export const setSignInId = (id) => (signInId = id);
export const getSignInId = () => signInId;

export class ApiError extends Error {
  /** `status` is 0 if there was no response, in which case a change may still have been made. */
  constructor(message, status, body = null) {
    super(message);
    Object.assign(this, { status, body });
  }
}

/** Resolve to the `Response` if it is successful, and throw an `ApiError` otherwise. */
export async function fetchApi(method, path, body, { timeoutMs = REQUEST_TIMEOUT_MS } = {}) {
  let response;
  try {
    response = await fetch(`/api${path}`, {
      method,
      headers: {
        ...(body && { "content-type": "application/json" }),
        ...(signInId && { "x-sign-in": signInId }),
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(timeoutMs),
    });
  } catch {
    throw new ApiError("The server did not answer.", 0);
  }
  if (response.ok) return response;
  const errorBody = await response.json().catch(() => null);
  const message = errorBody?.detail ?? `The server answered ${response.status}.`;
  throw new ApiError(message, response.status, errorBody);
}

export async function requestApi(method, path, body) {
  const response = await fetchApi(method, path, body);
  if (response.status === 204) return null;
  return response.json().catch(() => {
    throw new ApiError("The server's answer was incomplete.", 0);
  });
}

/** Resolve to null on failure: the connection banner reports outages, and the next poll retries. */
export const pollApi = (path) => requestApi("GET", path).catch(() => null);
