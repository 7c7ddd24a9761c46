"""What the editor shows of a result, free of protocol types."""
