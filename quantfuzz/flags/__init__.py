"""The flags of each command, apart from its code so that --help imports nothing heavy.

Each module named after a command has `add(parser)`.
"""
