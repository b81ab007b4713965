// The chosen tenant and prediction are kept in the address, so that they can be linked and reloaded.

export const inAddress = (name) => new URLSearchParams(location.search).get(name) ?? "";

export function putInAddress(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
}
