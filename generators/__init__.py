"""What to test: cases as data, the strategies that draw them, and the models they describe."""

DEFAULT_MAX_NODES = 8  # deeper graphs cost more to compile and prove less per node
