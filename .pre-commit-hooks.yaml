- id: omp-lsp
  name: omp-lsp
  description: Check that OpenMP GPU kernels stay in SPMD mode.
  entry: omp-lsp check
  language: python
  files: '(?i)(\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|h\+\+|inc|inl|ipp|tcc|tpp)|(^|/)(\.omp-lsp\.toml|compile_flags\.txt))$'
  # A kernel's verdict depends on the whole program, not only on the staged files.
  pass_filenames: false
