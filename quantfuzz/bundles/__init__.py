"""Cases that are compiled on one machine and run on another."""
