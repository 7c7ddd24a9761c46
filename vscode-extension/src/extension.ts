// Joins the server to the status bar, the tree, the commands and the settings.

import { commands, ExtensionContext, window, workspace } from "vscode";

import { registerCommands } from "./commands";
import { reason, Server } from "./server";
import { SECTION } from "./settings";
import { createStatusItem, showStatus } from "./status";
import { KernelTree } from "./tree";

let running: Server | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  const server = (running = new Server());
  const statusItem = createStatusItem();
  const tree = new KernelTree();
  const view = window.createTreeView("ompLsp.kernels", {
    treeDataProvider: tree,
    showCollapseAll: true,
  });
  let newest = 0;
  let kernelCount = 0;

  // The list is as long as the project is large, so it is fetched only to be seen.
  async function fillTree(): Promise<void> {
    if (!view.visible) {
      return;
    }
    const request = ++newest;
    try {
      const kernels = await server.kernels();
      if (request === newest) {
        tree.show(kernels);
      }
    } catch (error) {
      server.log.warn(`Could not list the kernels: ${reason(error)}`);
    }
  }

  context.subscriptions.push(
    server.log,
    statusItem,
    view,
    view.onDidChangeVisibility(fillTree),
    ...registerCommands(server),

    server.onStatus(async (status) => {
      showStatus(statusItem, status);
      void commands.executeCommand("setContext", "ompLsp.hasKernels", status.kernels > 0);
      view.message = status.incomplete?.replaceAll("`", "");
      const typing =
        status.state === "analyzing" && status.kernels === kernelCount && !status.incomplete;
      kernelCount = status.kernels;
      if (!typing) {
        await fillTree();
      }
    }),

    workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration(`${SECTION}.serverPath`)) {
        await server.restart();
      } else if (change.affectsConfiguration(SECTION)) {
        server.refreshLabels();
        await server.sendSettings();
      }
    }),

    // Trust brings the workspace's own server and settings into play.
    workspace.onDidGrantWorkspaceTrust(() => server.restart()),
  );

  await commands.executeCommand("setContext", "ompLsp.active", true);
  await server.restart();
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}
