"""The connection to the client, and the conversion of values to LSP's types."""
