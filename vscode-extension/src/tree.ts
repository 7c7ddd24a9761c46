// The tree of kernels: files, then modes, then kernels.

import * as path from "node:path";
import {
  EventEmitter,
  Range,
  ThemeColor,
  ThemeIcon,
  TreeDataProvider,
  TreeItem,
  TreeItemCollapsibleState,
  Uri,
  workspace,
} from "vscode";

import { Kernel, Mode } from "./protocol";
import { summary } from "./status";

const SLOW = new ThemeIcon("warning", new ThemeColor("list.warningForeground"));
const FAST = new ThemeIcon("pass", new ThemeColor("testing.iconPassed"));

/** By state machine, else by mode, in the order shown: what needs work comes first. */
const VERDICTS: [Kernel["stateMachine"] | Mode, string, ThemeIcon][] = [
  ["runtime", "Generic, runtime's state machine", SLOW],
  ["fallback", "Generic, with fallback", SLOW],
  ["custom", "Generic, custom state machine", SLOW],
  ["none", "Generic, no state machine", SLOW],
  ["generic", "Generic", SLOW],
  ["spmdized", "SPMD (converted)", FAST],
  ["spmd", "SPMD", FAST],
];

class Branch extends TreeItem {
  constructor(
    id: string,
    label: string,
    readonly children: TreeItem[],
  ) {
    super(label, TreeItemCollapsibleState.Expanded);
    // With a stable id, a branch that the user folded stays folded after the next analysis.
    this.id = id;
  }
}

export class KernelItem extends TreeItem {
  constructor(
    readonly kernel: Kernel,
    showProgram: boolean,
  ) {
    super(kernel.function);
    const { line, character } = kernel.range.start;
    this.description = [
      `line ${line + 1}`,
      kernel.arch,
      showProgram && kernel.program,
      kernel.certainty !== "compiled" && kernel.certainty,
    ]
      .filter(Boolean)
      .join(" · ");
    this.tooltip = `${kernel.function}\n${kernel.label}`;
    this.iconPath = new ThemeIcon("symbol-method");
    this.contextValue = "kernel";
    this.command = {
      title: "Go to Directive",
      command: "vscode.open",
      arguments: [
        Uri.parse(kernel.uri),
        { selection: new Range(line, character, line, character) },
      ],
    };
  }
}

export class KernelTree implements TreeDataProvider<TreeItem> {
  private readonly changes = new EventEmitter<void>();
  readonly onDidChangeTreeData = this.changes.event;
  private files: Branch[] = [];
  private shown = "";

  show(kernels: Kernel[]): void {
    // Most keystrokes change no kernel, and a redraw would drop the user's selection.
    const content = JSON.stringify(kernels);
    if (content === this.shown) {
      return;
    }
    this.shown = content;
    const byFile = new Map<string, Kernel[]>();
    for (const kernel of kernels.toSorted((a, b) => a.range.start.line - b.range.start.line)) {
      byFile.set(kernel.uri, [...(byFile.get(kernel.uri) ?? []), kernel]);
    }
    this.files = [...byFile]
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([uri, inFile]) => fileBranch(uri, inFile));
    this.changes.fire();
  }

  getChildren(item?: TreeItem): TreeItem[] {
    return item instanceof Branch ? item.children : item ? [] : this.files;
  }

  getTreeItem(item: TreeItem): TreeItem {
    return item;
  }
}

function fileBranch(uri: string, kernels: Kernel[]): Branch {
  const showProgram = new Set(kernels.map((kernel) => kernel.program)).size > 1;
  const modes = VERDICTS.flatMap(([verdict, label, icon]) => {
    const items = kernels
      .filter((kernel) => (kernel.stateMachine ?? kernel.mode) === verdict)
      .map((kernel) => new KernelItem(kernel, showProgram));
    const branch = new Branch(`${uri}#${verdict}`, label, items);
    branch.iconPath = icon;
    return items.length ? [branch] : [];
  });
  const file = Uri.parse(uri);
  const folder = path.dirname(workspace.asRelativePath(file));
  const generic = kernels.filter((kernel) => kernel.mode === "generic").length;
  const branch = new Branch(uri, path.basename(file.fsPath), modes);
  branch.resourceUri = file;
  branch.iconPath = ThemeIcon.File;
  branch.description = (folder === "." ? "" : `${folder} · `) + summary(kernels.length, generic);
  return branch;
}
