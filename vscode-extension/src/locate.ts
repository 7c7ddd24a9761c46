// Finds the server's program, or tells the user how to get it.

import { execFile } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import { commands, env, window, workspace } from "vscode";

import { SECTION, serverPath } from "./settings";

const INSTALL = "pipx install '.[nvidia]'";

/** The path of a server that runs. Otherwise throws, with the cause and the next step. */
export async function locateServer(): Promise<string> {
  const configured = serverPath();
  const program = candidates(configured).find(isProgram);
  const advice = `To install it, run "${INSTALL}" in a checkout of omp-lsp.`;
  if (program === undefined) {
    const cause = configured
      ? `There is no program at "${configured}", which ${SECTION}.serverPath names.`
      : "The omp-lsp server was not found.";
    const trust = workspace.isTrusted ? "" : " One inside this workspace runs once you trust it.";
    throw new Error(`${cause} ${advice}${trust}`);
  }
  // Left to the language client, a broken installation gives five crashes and no cause.
  return new Promise((resolve, reject) => {
    execFile(program, ["--version"], { timeout: 60_000 }, (error, _output, errors) => {
      if (error) {
        const cause = errors.trim().split("\n").at(-1) || error.message.trim();
        reject(new Error(`The omp-lsp server at "${program}" does not run (${cause}). ${advice}`));
      } else {
        resolve(program);
      }
    });
  });
}

/** Shows why there is no server, with the ways to get one. */
export function offerSetUp(message: string): void {
  const actions: Record<string, () => Thenable<unknown>> = {
    "Copy Command": () => env.clipboard.writeText(INSTALL),
    "Set Path": () =>
      commands.executeCommand("workbench.action.openSettings", `${SECTION}.serverPath`),
    Retry: () => commands.executeCommand("ompLsp.restart"),
  };
  void window
    .showWarningMessage(message, ...Object.keys(actions))
    .then((choice) => choice && actions[choice]?.());
}

function candidates(configured: string | undefined): string[] {
  const folders = workspace.isTrusted ? (workspace.workspaceFolders ?? []) : [];
  const roots = folders.map((folder) => folder.uri.fsPath);
  if (configured === undefined) {
    // pipx installs into ~/.local/bin, which an editor started from the desktop may not have on PATH.
    const places = [
      path.join(homedir(), ".local"),
      ...roots.map((root) => path.join(root, ".venv")),
    ];
    return [...onPath("omp-lsp"), ...places.map((place) => path.join(place, "bin", "omp-lsp"))];
  }
  const name = configured
    .replace(/^(~|\$\{userHome\})(?=\/)/, () => homedir())
    .replace(/^\$\{workspaceFolder\}/, ".");
  if (path.isAbsolute(name)) {
    return [name];
  }
  return name.includes("/") ? roots.map((root) => path.resolve(root, name)) : onPath(name);
}

function onPath(name: string): string[] {
  // A relative entry, such as ".", would be looked up in the workspace.
  return (process.env.PATH ?? "")
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder))
    .map((folder) => path.join(folder, name));
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
