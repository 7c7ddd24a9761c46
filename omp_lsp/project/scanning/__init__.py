"""What a project's files tell without a compiler: sources, includes and `main`."""
