import sys

from omp_lsp.cli import main

sys.exit(main())
