// The status bar item.

import { StatusBarAlignment, StatusBarItem, ThemeColor, window } from "vscode";

import { Status } from "./protocol";

export function createStatusItem(): StatusBarItem {
  const item = window.createStatusBarItem("status", StatusBarAlignment.Left);
  item.name = "OpenMP Kernels";
  return item;
}

export function showStatus(item: StatusBarItem, status: Status): void {
  const failed = status.state === "failed";
  if (!failed && status.kernels === 0) {
    // Most C and C++ has no offload code, and should not see a spinner on every keystroke.
    item.hide();
    return;
  }
  const icon = failed ? "error" : status.state === "idle" ? "circuit-board" : "sync~spin";
  item.text = `$(${icon}) OpenMP: ${failed ? "failed" : summary(status.kernels, status.generic)}`;
  item.tooltip = status.message || "Show the kernels";
  item.command = failed ? "ompLsp.showLog" : "ompLsp.kernels.focus";
  item.backgroundColor = failed ? new ThemeColor("statusBarItem.warningBackground") : undefined;
  item.show();
}

/** For example "3 kernels, 1 generic" or "1 kernel, SPMD". */
export function summary(kernels: number, generic: number): string {
  if (kernels === 1) {
    return `1 kernel, ${generic ? "generic" : "SPMD"}`;
  }
  return `${kernels} kernels, ${generic ? `${generic} generic` : "all SPMD"}`;
}
