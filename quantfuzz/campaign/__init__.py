"""Many cases, checked in worker processes."""
