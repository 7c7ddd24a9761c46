// Where VS Code should present the server's answers differently from the client's default.

import { commands, Uri, ViewColumn, window } from "vscode";
import { Middleware } from "vscode-languageclient/node";

import { kernelLabels } from "./settings";

export const middleware: Middleware = {
  // The server answers both, with the same words.
  provideCodeLenses: (document, token, next) =>
    kernelLabels() === "codeLens" ? next(document, token) : [],
  provideInlayHints: (document, range, token, next) =>
    kernelLabels() === "inlayHints" ? next(document, range, token) : [],

  window: {
    // Listings and kernel records are read next to the source, not in its place.
    showDocument: async (params) => {
      const uri = Uri.parse(params.uri);
      if (uri.path.endsWith(".md")) {
        await commands.executeCommand("markdown.showPreviewToSide", uri);
      } else {
        await window.showTextDocument(uri, { viewColumn: ViewColumn.Beside, preserveFocus: true });
      }
      return { success: true };
    },
  },
};
