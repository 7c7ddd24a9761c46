"""LLVM's passes over a component: each file's own, then the device link's."""
