"""The `run` command's job: draws and checks many cases, and keeps the record of them."""
