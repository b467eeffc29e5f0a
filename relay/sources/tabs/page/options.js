// Options from the script element's data attributes. `tabrelay.configure` overrides them.

export const scriptElement = document.currentScript;
const attributes = scriptElement?.dataset ?? {};
const parseBoolean = (value) => (value === undefined ? undefined : value !== "false");

export const options = {
  relay: attributes.relay,
  room: attributes.room,
  allowHosts: attributes.allowHosts?.split(/[\s,]+/) ?? [],
  autoConnect: parseBoolean(attributes.autoConnect) ?? true,
  badge: parseBoolean(attributes.badge),
  reference: attributes.reference && { name: attributes.referenceName, url: attributes.reference },
};
