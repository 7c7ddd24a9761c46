"""The values besides integers: pointers into buffers, and the tests of branches."""
