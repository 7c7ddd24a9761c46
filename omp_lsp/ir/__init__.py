"""Readers of LLVM IR and remarks: bitcode in, plain summaries out."""
