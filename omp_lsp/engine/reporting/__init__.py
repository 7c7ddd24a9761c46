"""One analysis: runs the selected rules, and merges what they find into a report."""
