"""From a project's units to their IR, grouped into images and components."""
