"""One check, in this process: build the model, convert it, run it and judge the outputs."""
