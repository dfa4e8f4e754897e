"""What is right: the values that a PyTorch model allows, element by element."""
