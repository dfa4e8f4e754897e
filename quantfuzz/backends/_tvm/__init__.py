"""What the backends that end in TVM share: their declaration, builds, targets and runtime."""
