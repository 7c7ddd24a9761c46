// The extension's settings, and the part of them that the server hears of.

import { commands, env, workspace } from "vscode";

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
  // With this, the server's advice names our settings and not its command-line options.
  const settings: Record<string, unknown> = { client: { settingPrefix: `${SECTION}.` } };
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

/** Opens the settings at `serverPath`, on the tab that holds its value or would take one. */
export function editServerPath(): Thenable<unknown> {
  const values = workspace.getConfiguration(SECTION).inspect("serverPath");
  const inWorkspace = workspace.isTrusted && values?.workspaceValue;
  // In a remote window, the User tab hides the settings that belong to a machine.
  const tab = inWorkspace ? "WorkspaceSettings" : env.remoteName ? "RemoteSettings" : "Settings";
  return commands.executeCommand(`workbench.action.open${tab}`, { query: `${SECTION}.serverPath` });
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
