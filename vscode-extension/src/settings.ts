// The extension's settings, and the part of them that the server hears of.

import { workspace } from "vscode";

export const SECTION = "ompLsp";

/** Each setting that is passed on, with the server's name for it. */
const SERVER_NAMES = {
  arch: "arch",
  buildOnSave: "build-on-save",
  compiler: "compiler",
  database: "database",
  flags: "flags",
  ignore: "ignore",
  jobs: "jobs",
  out: "out",
  select: "select",
  timeout: "timeout",
  trustProject: "trust-project",
};

/** Only what the user has set, since a default would override the project's `.omp-lsp.toml`. */
export function serverSettings(): Record<string, unknown> {
  const settings: Record<string, unknown> = {};
  for (const [key, name] of Object.entries(SERVER_NAMES)) {
    // Null means "not given", and takes back a value that was sent before.
    settings[name] = chosen(key) ?? null;
  }
  if (!workspace.isTrusted) {
    settings["trust-project"] = false;
  }
  return settings;
}

export function serverPath(): string | undefined {
  const value = chosen("serverPath");
  return typeof value === "string" ? value : undefined;
}

export function kernelLabels(): string | undefined {
  return workspace.getConfiguration(SECTION).get("kernelLabels");
}

function chosen(key: string): unknown {
  const values = workspace.getConfiguration(SECTION).inspect(key);
  // Unlike `get`, `inspect` may show a workspace's value that VS Code itself would not apply.
  const workspaceMayChoose = workspace.isTrusted && key !== "trustProject";
  const value = (workspaceMayChoose ? values?.workspaceValue : undefined) ?? values?.globalValue;
  return value === "" || value === null ? undefined : value;
}
