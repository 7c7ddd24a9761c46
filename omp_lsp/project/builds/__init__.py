"""What a build left behind: its compile database, its compilers and its links."""
