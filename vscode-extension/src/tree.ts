// The tree of kernels: programs where there are several, then files, modes and kernels.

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
const VERDICTS: [Kernel["stateMachine"] | Mode | "serial", string, ThemeIcon][] = [
  ["runtime", "Generic, runtime's state machine", SLOW],
  ["fallback", "Generic, with fallback", SLOW],
  ["custom", "Generic, custom state machine", SLOW],
  ["none", "Generic, no state machine", SLOW],
  ["generic", "Generic", SLOW],
  ["serial", "Serial", SLOW],
  ["spmdized", "SPMD (converted)", FAST],
  ["spmd", "SPMD", FAST],
];

function isSerial(kernel: Kernel): boolean {
  return kernel.sharing === "neither";
}

function verdictOf(kernel: Kernel): string {
  return kernel.stateMachine ?? (isSerial(kernel) ? "serial" : kernel.mode);
}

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
  constructor(readonly kernel: Kernel) {
    super(kernel.name ?? kernel.function);
    const { line, character } = kernel.range.start;
    this.description = [
      `line ${line + 1}`,
      kernel.arch,
      kernel.outdated ? "outdated" : kernel.certainty !== "compiled" && kernel.certainty,
    ]
      .filter(Boolean)
      .join(" · ");
    this.tooltip = `${kernel.name ?? kernel.function}, in ${kernel.program} for ${kernel.arch}\n${kernel.label}`;
    this.iconPath = new ThemeIcon(kernel.outdated ? "history" : "symbol-method");
    this.contextValue = "kernel";
    this.command = {
      title: "Go to Kernel",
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
  private roots: Branch[] = [];
  private shown = "";

  show(kernels: Kernel[]): void {
    // Most keystrokes change no kernel, and a redraw would drop the user's selection.
    const content = JSON.stringify(kernels);
    if (content === this.shown) {
      return;
    }
    this.shown = content;
    const byLine = kernels.toSorted((a, b) => a.range.start.line - b.range.start.line);
    const programs = grouped(byLine, (kernel) => `${kernel.folder}#${kernel.program}`);
    this.roots =
      programs.length > 1
        ? programs.map(([id, inProgram]) => programBranch(id, inProgram))
        : fileBranches("", byLine);
    this.changes.fire();
  }

  getChildren(item?: TreeItem): TreeItem[] {
    return item instanceof Branch ? item.children : item ? [] : this.roots;
  }

  getTreeItem(item: TreeItem): TreeItem {
    return item;
  }
}

/** In the order of the keys. */
function grouped(kernels: Kernel[], key: (kernel: Kernel) => string): [string, Kernel[]][] {
  const groups = new Map<string, Kernel[]>();
  for (const kernel of kernels) {
    const group = groups.get(key(kernel)) ?? [];
    group.push(kernel);
    groups.set(key(kernel), group);
  }
  return [...groups].sort(([a], [b]) => a.localeCompare(b));
}

function counted(kernels: Kernel[]): string {
  const generic = kernels.filter((kernel) => kernel.mode === "generic").length;
  const outdated = kernels.some((kernel) => kernel.outdated) ? " · outdated" : "";
  return summary(kernels.length, generic, kernels.filter(isSerial).length) + outdated;
}

function programBranch(id: string, kernels: Kernel[]): Branch {
  const branch = new Branch(id, kernels[0]?.program ?? "", fileBranches(id, kernels));
  branch.iconPath = new ThemeIcon("package");
  const roots = workspace.workspaceFolders ?? [];
  const folder = roots.length > 1 && workspace.getWorkspaceFolder(Uri.parse(kernels[0]?.uri ?? ""));
  branch.description = (folder ? `${folder.name} · ` : "") + counted(kernels);
  return branch;
}

function fileBranches(parent: string, kernels: Kernel[]): Branch[] {
  return grouped(kernels, (kernel) => kernel.uri).map(([uri, inFile]) =>
    fileBranch(`${parent}#${uri}`, uri, inFile),
  );
}

function fileBranch(id: string, uri: string, kernels: Kernel[]): Branch {
  const modes = VERDICTS.flatMap(([verdict, label, icon]) => {
    const items = kernels
      .filter((kernel) => verdictOf(kernel) === verdict)
      .map((kernel) => new KernelItem(kernel));
    const branch = new Branch(`${id}#${verdict}`, label, items);
    branch.iconPath = icon;
    return items.length ? [branch] : [];
  });
  const file = Uri.parse(uri);
  const folder = path.dirname(workspace.asRelativePath(file));
  const branch = new Branch(id, path.basename(file.fsPath), modes);
  branch.resourceUri = file;
  branch.iconPath = ThemeIcon.File;
  branch.description = (folder === "." ? "" : `${folder} · `) + counted(kernels);
  return branch;
}
