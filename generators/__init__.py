"""What to test: cases as data, the strategies that draw them, and the models they describe."""
