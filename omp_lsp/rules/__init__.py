"""One file for each kind of finding: how it is detected, its fixes and its page."""
