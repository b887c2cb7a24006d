/** Calls back at SIGINT and SIGTERM until the result is disposed of. */
export function onSignals(handler: (signal: "SIGINT" | "SIGTERM") => void): Disposable {
  const listeners = (["SIGINT", "SIGTERM"] as const).map((signal) => [signal, () => handler(signal)] as const);
  for (const [signal, listener] of listeners) Deno.addSignalListener(signal, listener);
  return {
    [Symbol.dispose]: () => listeners.forEach(([signal, listener]) => Deno.removeSignalListener(signal, listener)),
  };
}
