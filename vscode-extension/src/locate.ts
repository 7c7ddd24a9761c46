// Finds the server's program, or tells the user how to get it.

import { execFile } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import { commands, env, window, workspace } from "vscode";

import { editServerPath, SECTION, serverPath } from "./settings";

const INSTALL = "pipx install '.[nvidia]'";

/** Says why there is no server, and what to do next. */
class SetUpError extends Error {
  constructor(
    message: string,
    readonly needsInstalling: boolean,
  ) {
    super(message);
  }
}

/** The path of a server that runs. Otherwise throws, with the cause and the next step. */
export async function locateServer(): Promise<string> {
  const configured = serverPath();
  const program = candidates(configured).find(isProgram);
  const fault = program === undefined ? absence(configured) : await faultOf(program);
  if (program !== undefined && fault === undefined) {
    return program;
  }
  const usual = configured ? candidates(undefined).find(isProgram) : undefined;
  if (usual !== undefined && (await faultOf(usual)) === undefined) {
    throw new SetUpError(`${fault} Clear ${SECTION}.serverPath to use "${usual}".`, false);
  }
  const trust = workspace.isTrusted ? "" : " One inside this workspace runs once you trust it.";
  const advice = `To install omp-lsp, run "${INSTALL}" in a checkout of it.${trust}`;
  throw new SetUpError(`${fault} ${advice}`, true);
}

/** Shows why there is no server, with the ways to get one. */
export function offerSetUp(error: Error): void {
  const installing = !(error instanceof SetUpError) || error.needsInstalling;
  const actions: Record<string, () => Thenable<unknown>> = {
    ...(installing && { "Copy Command": () => env.clipboard.writeText(INSTALL) }),
    "Set Path": editServerPath,
    Retry: () => commands.executeCommand("ompLsp.restart"),
  };
  void window
    .showWarningMessage(error.message, ...Object.keys(actions))
    .then((choice) => choice && actions[choice]?.());
}

function absence(configured: string | undefined): string {
  return configured
    ? `There is no program at "${configured}", which ${SECTION}.serverPath names.`
    : "The omp-lsp server was not found.";
}

/** Left to the language client, a broken or a wrong program gives five crashes and no cause. */
function faultOf(program: string): Promise<string | undefined> {
  return new Promise((resolve) => {
    const child = execFile(program, ["--version"], { timeout: 60_000 }, (error, output, errors) => {
      if (error) {
        const cause = errors.trim().split("\n").at(-1) || error.message.trim();
        resolve(`The omp-lsp server at "${program}" does not run (${cause}).`);
      } else if (/^omp-lsp /m.test(output)) {
        resolve(undefined);
      } else {
        const answer = output.trim().split("\n")[0]?.slice(0, 80);
        resolve(`This is not omp-lsp: "${program}" answers --version with "${answer}".`);
      }
    });
    child.stdin?.end();
  });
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
