"""Files on disk: their paths and stamps, reading within limits, and writing in one step."""
