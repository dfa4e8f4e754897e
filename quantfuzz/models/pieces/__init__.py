"""Cuts a layer out of a model in the model's own form, for a fault that no case can hold."""
