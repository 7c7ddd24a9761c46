"""What a kernel costs: its occupancy, and the flags that would make it cheaper."""
